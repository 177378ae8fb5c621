//! A file's own tests and a short `lint`, on a thread of their own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam_channel::Sender;
use lsp_types::DiagnosticSeverity as Severity;

use crate::base::text::listed;
use crate::base::thread_pool;
use crate::expectations::{TestOptions, test};
use crate::front::words::domains;
use crate::lang::theory::Expectation;
use crate::lint::{Lint, LintOptions, lint};
use crate::{Monitor, Theory};

/// For `lint`, and for each test.
const BUDGET: Duration = Duration::from_secs(3);

/// What a finding is shown beside, by its name.
pub(super) enum Subject {
    Sentence(String),
    Relation(String),
    Test(String),
    /// The theory as a whole.
    File,
}

pub(super) struct Finding {
    pub subject: Subject,
    pub severity: Severity,
    pub message: String,
}

#[derive(Debug, Default)]
struct Cancellation(AtomicBool);

impl Monitor for Cancellation {
    fn interrupted(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Dropping it stops the work.
pub(super) struct Job(Arc<Cancellation>);

/// A job sends one for each test, and then one for `lint`.
pub(super) struct Report {
    job: Arc<Cancellation>,
    pub findings: Vec<Finding>,
}

impl Drop for Job {
    fn drop(&mut self) {
        self.0.0.store(true, Ordering::Relaxed);
    }
}

impl Job {
    pub fn start(theory: Arc<Theory>, reports: Sender<Report>) -> Self {
        let job = Arc::new(Cancellation::default());
        let own = job.clone();
        let work = move || {
            let monitor: Option<Arc<dyn Monitor>> = Some(own.clone());
            let send = |findings| {
                _ = reports.send(Report {
                    job: own.clone(),
                    findings,
                })
            };

            for expectation in theory
                .expectations
                .iter()
                .take_while(|_| !own.interrupted())
            {
                send(vec![run_test(&theory, expectation, &monitor)]);
            }
            if !own.interrupted() && !theory.sentences().is_empty() {
                send(run_lint(&theory, &monitor));
            }
        };

        // A pool of one leaves the other cores to the editor. Without it there are just no findings.
        if let Ok(pool) = thread_pool(1) {
            pool.spawn(work);
        }
        Self(job)
    }

    pub fn sent(&self, report: &Report) -> bool {
        Arc::ptr_eq(&self.0, &report.job)
    }
}

/// Each test runs alone, so that an error in one does not hide the others.
fn run_test(
    theory: &Theory,
    expectation: &Expectation,
    monitor: &Option<Arc<dyn Monitor>>,
) -> Finding {
    let alone = Theory {
        expectations: vec![expectation.clone()],
        ..theory.clone()
    };
    let options = TestOptions {
        budget: BUDGET,
        monitor: monitor.clone(),
        ..TestOptions::default()
    };

    let (severity, message) = match test(&alone, &options).map(|mut all| all.tests.remove(0)) {
        Ok(test) => match test.passed {
            Some(true) => (Severity::HINT, format!("passed: {}", test.found)),
            Some(false) => (Severity::ERROR, format!("failed: {}", test.found)),
            None => (Severity::WARNING, format!("undecided: {}", test.found)),
        },
        Err(error) => (Severity::ERROR, error.to_string()),
    };
    Finding {
        subject: Subject::Test(expectation.name.clone()),
        severity,
        message,
    }
}

fn run_lint(theory: &Theory, monitor: &Option<Arc<dyn Monitor>>) -> Vec<Finding> {
    let options = LintOptions {
        budget: BUDGET,
        monitor: monitor.clone(),
        ..LintOptions::default()
    };
    let found = lint(theory, &options);
    let mut findings = found.as_ref().map(findings_of).unwrap_or_default();

    if !found.is_ok_and(|found| found.complete && found.satisfiable.is_some()) {
        findings.push(Finding {
            subject: Subject::File,
            severity: Severity::INFORMATION,
            message: "the quick lint did not finish: run `congruo lint`".to_owned(),
        });
    }
    findings
}

fn findings_of(found: &Lint) -> Vec<Finding> {
    let on = format!("on {}", domains(&found.sizes));
    let mut findings = Vec::new();
    let mut add = |names: &[String], subject: fn(String) -> Subject, severity, message: String| {
        findings.extend(names.iter().map(|name| Finding {
            subject: subject(name.clone()),
            severity,
            message: message.clone(),
        }));
    };
    let names = |names: &[String]| listed(&Vec::from_iter(names.iter().map(String::as_str)));

    // It is no error, since the theory may have been meant for other sizes.
    add(
        &found.clash,
        Subject::Sentence,
        Severity::WARNING,
        format!("{on}, no world satisfies {}", names(&found.clash)),
    );
    add(
        &found.tautologies,
        Subject::Sentence,
        Severity::WARNING,
        format!("always true {on}"),
    );
    add(
        &found.never_apply,
        Subject::Sentence,
        Severity::WARNING,
        format!("no solution {on} meets its guard"),
    );
    for redundant in &found.redundant {
        let message = format!("{on}, it follows from {}", names(&redundant.follows_from));
        add(
            std::slice::from_ref(&redundant.name),
            Subject::Sentence,
            Severity::HINT,
            message,
        );
    }

    add(
        &found.never_true,
        Subject::Relation,
        Severity::WARNING,
        format!("never true in a solution {on}"),
    );
    add(
        &found.never_false,
        Subject::Relation,
        Severity::WARNING,
        format!("never false in a solution {on}"),
    );
    add(
        &found.unused_relations,
        Subject::Relation,
        Severity::HINT,
        "no sentence reads it".to_owned(),
    );
    findings
}
