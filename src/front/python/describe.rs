//! The tasks' options and reports as data, from which the package's types are generated.

use std::any::TypeId;
use std::path::PathBuf;

use clap::{Arg, ArgAction};
use pyo3::prelude::*;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::request::{TASKS, definition};
use crate::Missing;
use crate::data::io::Destination;
use crate::front::request::values::{Seconds, Setting};

/// JSON with the keywords of each task, the options of each command, and the schema of each report.
#[pyfunction]
pub(super) fn describe() -> String {
    let mut tasks = Map::new();
    for (name, add_options) in TASKS {
        tasks.insert(
            name.to_owned(),
            definition(name, add_options)
                .get_arguments()
                .map(keyword)
                .collect(),
        );
    }

    let mut commands = Map::new();
    for command in crate::front::cli::definition().get_subcommands() {
        let options = command.get_arguments().filter(|arg| !arg.is_positional());
        commands.insert(
            command.get_name().to_owned(),
            options.map(|arg| arg.get_id().as_str()).collect(),
        );
    }

    json!({ "tasks": tasks, "commands": commands, "reports": reports() }).to_string()
}

fn keyword(arg: &Arg) -> Value {
    json!({
        "name": arg.get_id().as_str(),
        "type": python_type(arg),
        "help": arg.get_help().map(ToString::to_string),
        "default": arg.get_default_values().first().map(|value| value.to_string_lossy()),
    })
}

fn python_type(arg: &Arg) -> String {
    let parsed = arg.get_value_parser().type_id();
    let known = [
        (TypeId::of::<bool>(), "bool"),
        (TypeId::of::<u32>(), "int"),
        (TypeId::of::<usize>(), "int"),
        // A large count may be written as 1e6.
        (TypeId::of::<u64>(), "float"),
        (TypeId::of::<f64>(), "float"),
        (TypeId::of::<Seconds>(), "float"),
        (
            TypeId::of::<Setting<(f64, f64)>>(),
            "tuple[float, float] | Mapping[str, tuple[float, float]]",
        ),
        (TypeId::of::<Destination>(), "str | PathLike[str]"),
        (TypeId::of::<PathBuf>(), "str | PathLike[str]"),
        (TypeId::of::<(String, String)>(), "Mapping[Any, Any]"),
        (TypeId::of::<Setting<usize>>(), "int | Mapping[str, int]"),
        (
            TypeId::of::<Setting<Missing>>(),
            r#"float | Literal["skip"] | Mapping[str, float | Literal["skip"]]"#,
        ),
    ];
    if let Some((_, name)) = known.into_iter().find(|(id, _)| parsed == *id) {
        return name.to_owned();
    }

    let choices: Vec<String> = arg
        .get_possible_values()
        .iter()
        .map(|value| format!("{:?}", value.get_name()))
        .collect();
    match arg.get_action() {
        _ if !choices.is_empty() => format!("Literal[{}]", choices.join(", ")),
        ArgAction::Append => "str | Iterable[str]".to_owned(),
        _ => "str".to_owned(),
    }
}

/// The JSON Schema of every report, and of every type within one, by name.
fn reports() -> Map<String, Value> {
    let mut generator = SchemaSettings::default().for_serialize().into_generator();
    generator.subschema_for::<crate::Check>();
    generator.subschema_for::<crate::Comparison>();
    generator.subschema_for::<crate::explain::Explanation>();
    generator.subschema_for::<crate::weight::Weight>();
    generator.subschema_for::<crate::weight::Coherence>();
    generator.subschema_for::<crate::repair::Repair>();
    generator.subschema_for::<crate::repair::Projection>();
    generator.subschema_for::<crate::repair::Posterior>();
    generator.subschema_for::<crate::lint::Lint>();
    generator.subschema_for::<crate::entails::Entailment>();
    generator.subschema_for::<crate::models::Models>();
    generator.subschema_for::<crate::expectations::Tests>();
    generator.subschema_for::<crate::prove::Proof>();
    generator.subschema_for::<crate::audit::Audit>();
    generator.subschema_for::<crate::import::Imported>();
    generator.subschema_for::<crate::suggest::Suggestions>();
    generator.take_definitions(true)
}
