//! Keywords as a [request](crate::front::request).
//!
//! An option's keyword is the name of its field. Python gives each keyword's values as text, and
//! they are parsed by the same definition as the command's flags.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::work::{self, raise};
use crate::base::option;
use crate::base::text::printable;
use crate::data::io::{Destination, source_paths};
use crate::front::request::gate::GateArgs;
use crate::front::request::values::KEY_END;
use crate::front::request::{
    Context, audit, check, compare, files, prove, questions, reading, repair, rules, weight,
};
use crate::{Error, Result};

type AddOptions = fn(Command) -> Command;

/// Each task, with what adds its options to a definition.
pub(super) const TASKS: [(&str, AddOptions); 18] = [
    ("read", reading::ReadRequest::augment_args),
    ("check", check::CheckRequest::augment_args),
    ("explain", check::ExplainRequest::augment_args),
    ("compare", compare::CompareRequest::augment_args),
    ("weight", weight::WeightRequest::augment_args),
    ("coherence", weight::CoherenceRequest::augment_args),
    ("repair", |task| {
        repair::SolutionArgs::augment_args(repair::RepairRequest::augment_args(task))
    }),
    ("condition", repair::RepairRequest::augment_args),
    ("project", |task| {
        repair::ProjectionArgs::augment_args(repair::RepairRequest::augment_args(task))
    }),
    ("posterior", |task| {
        repair::ConditioningArgs::augment_args(repair::RepairRequest::augment_args(task))
    }),
    ("lint", questions::LintRequest::augment_args),
    ("entails", questions::EntailsRequest::augment_args),
    ("models", questions::ModelsRequest::augment_args),
    ("test", questions::TestRequest::augment_args),
    ("prove", prove::ProveRequest::augment_args),
    ("audit", audit::AuditRequest::augment_args),
    ("import", rules::ImportRequest::augment_args),
    ("suggest", rules::SuggestRequest::augment_args),
];

/// A task's options. Python has lists, so a comma in a value separates nothing.
pub(super) fn definition(name: &'static str, add_options: AddOptions) -> Command {
    let task = Command::new(name)
        .no_binary_name(true)
        .disable_help_flag(true);
    add_options(task).mut_args(|arg| arg.value_delimiter(None))
}

#[pyclass(frozen, module = "congruo._native")]
pub(super) struct Request {
    definition: Command,
    matches: ArgMatches,
    title: String,
}

#[pymethods]
impl Request {
    /// `title` is what pages and CI reports call the theory or the log.
    #[new]
    fn new(task: &str, keywords: BTreeMap<String, Vec<OsString>>, title: String) -> PyResult<Self> {
        let Some(&(name, add_options)) = TASKS.iter().find(|(name, _)| *name == task) else {
            return Err(PyTypeError::new_err(format!("there is no task {task:?}")));
        };
        let mut definition = definition(name, add_options);

        let mut words = Vec::new();
        let mut positional = vec![OsString::from("--")];
        for (keyword, values) in keywords {
            let Some(arg) = definition
                .get_arguments()
                .find(|arg| arg.get_id() == keyword.as_str())
            else {
                return Err(PyTypeError::new_err(format!(
                    "unexpected keyword argument {keyword:?}"
                )));
            };
            match arg.get_long() {
                Some(long) => words.extend(flags(arg, long, values)),
                None => positional.extend(values),
            }
        }

        let matches = definition.try_get_matches_from_mut(words.into_iter().chain(positional));
        Ok(Self {
            matches: matches.map_err(|error| raise(refusal(&error)))?,
            definition,
            title,
        })
    }

    /// Whether it has an output file.
    fn writes(&self) -> bool {
        self.matches.ids().any(|id| {
            matches!(
                self.matches.try_get_one::<Destination>(id.as_str()),
                Ok(Some(_))
            )
        })
    }

    /// Refuses an output that is one of these sources, or a file of another kind.
    fn protect(&self, inputs: Vec<String>) -> PyResult<()> {
        let inputs = inputs
            .iter()
            .flat_map(|source| source_paths(source))
            .collect();
        files::check(&self.definition, &self.matches, inputs).map_err(raise)
    }

    /// Writes an error into the reports for CI, if the task has such reports.
    fn report_error(&self, message: &str) {
        if self
            .definition
            .get_arguments()
            .any(|arg| arg.get_id() == "junit")
        {
            self.options::<GateArgs>()
                .report_error(&self.title, message);
        }
    }
}

impl Request {
    /// `T` must be among the task's options.
    pub fn options<T: FromArgMatches>(&self) -> T {
        T::from_arg_matches(&self.matches).expect("the package makes each request for its own task")
    }

    /// Does `work` with the task's options, as [`work::run`] does.
    pub fn run<T: FromArgMatches, R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(T, &Context) -> Result<R> + Send,
    ) -> PyResult<R> {
        work::run(py, |monitor| work(self.options(), &self.context(monitor)))
    }

    pub fn context(&self, monitor: work::Watcher) -> Context {
        Context {
            title: self.title.clone(),
            monitor,
        }
    }
}

/// The words of a command line that give an option these values.
fn flags(arg: &Arg, long: &str, values: Vec<OsString>) -> Vec<OsString> {
    let with_value = |value: OsString| {
        [OsString::from(format!("--{long}=")), value]
            .into_iter()
            .collect()
    };
    match arg.get_action() {
        _ if values.is_empty() => Vec::new(),
        ArgAction::SetTrue if values == ["false"] || values == ["0"] => Vec::new(),
        ArgAction::SetTrue => vec![format!("--{long}").into()],
        ArgAction::Append => values.into_iter().map(with_value).collect(),
        // One value may have several parts, as a range has.
        _ => vec![with_value(values.join(",".as_ref()))],
    }
}

/// clap's error, with its options as data.
fn refusal(error: &clap::Error) -> Error {
    let texts = |kind: ContextKind| match error.get(kind) {
        Some(ContextValue::String(text)) => vec![text.clone()],
        Some(ContextValue::Strings(texts)) => texts.clone(),
        _ => Vec::new(),
    };
    // clap shows an option as its flag and then the name of its value.
    let mention = |shown: &String| {
        option(
            shown
                .trim_start_matches('-')
                .split([' ', '['])
                .next()
                .unwrap_or_default(),
        )
    };
    let options = |kind| {
        texts(kind)
            .iter()
            .map(|shown| mention(shown).to_string())
            .collect::<Vec<_>>()
            .join(" and ")
    };

    let own = options(ContextKind::InvalidArg);
    let value = printable(
        &texts(ContextKind::InvalidValue)
            .concat()
            .replace(KEY_END, ": "),
    );
    match (error.kind(), error.source()) {
        (ErrorKind::ArgumentConflict, _) => Error::usage(format!(
            "{own} cannot be used with {}",
            options(ContextKind::PriorArg)
        ))
        .help("leave one out"),
        (ErrorKind::MissingRequiredArgument, _) => {
            Error::usage(format!("these keywords also need {own}"))
        }
        (_, Some(cure)) => {
            Error::usage(format!("{own} cannot be `{value}`")).help(cure.to_string())
        }
        (_, None) => {
            let choices = texts(ContextKind::ValidValue).join(", ");
            let cure = if choices.is_empty() {
                "give a value".to_owned()
            } else {
                format!("give one of {choices}")
            };
            Error::usage(format!("{own} cannot be `{value}`")).help(cure)
        }
    }
}
