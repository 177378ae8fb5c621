//! The list of commands in `congruo --help`, grouped by what the user has.

use clap::Command;

const GROUPS: &[(&str, &[&str])] = &[
    (
        "For a classifier, or any predictions",
        &["check", "explain", "compare", "repair", "weight", "merge"],
    ),
    ("For a judge", &["audit"]),
    (
        "For a knowledge graph, an ontology or a hierarchy",
        &["suggest", "import"],
    ),
    (
        "For a learned representation",
        &[
            "coherence",
            "prove",
            "train",
            "transfer",
            "export",
            "study",
            "blockstacks",
        ],
    ),
    (
        "For writing a theory",
        &[
            "theories", "lint", "test", "entails", "models", "table", "tptp", "lsp",
        ],
    ),
    ("For your shell", &["completions"]),
];

/// `root`, with its help laid out in groups. Clap has one heading for all subcommands.
pub(super) fn grouped(root: Command) -> Command {
    let lists: Vec<String> = GROUPS
        .iter()
        .map(|(heading, names)| list(&root, heading, names))
        .collect();

    root.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}\nOptions:\n{{options}}{{after-help}}",
        lists.join("\n")
    ))
}

/// The commands of one group that this build has, wrapped as clap wraps them.
fn list(root: &Command, heading: &'static str, names: &[&'static str]) -> String {
    let entries = names.iter().filter_map(|&name| {
        let about = root.find_subcommand(name)?.get_about()?;
        Some(Command::new(name).about(about.clone()))
    });

    Command::new("group")
        .subcommands(entries)
        .subcommand_help_heading(heading)
        .disable_help_flag(true)
        .disable_help_subcommand(true)
        .max_term_width(super::HELP_WIDTH)
        .help_template("{all-args}")
        .render_help()
        .to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_help_lists_every_command_once() {
        let mut root = super::super::definition();
        let names: Vec<String> = root
            .get_subcommands()
            .map(|command| format!("\n  {} ", command.get_name()))
            .collect();
        let help = root.render_help().to_string();
        let (lists, _examples) = help.split_once("Options:").unwrap();

        for name in names {
            assert_eq!(lists.matches(&name).count(), 1, "{name} in {help}");
        }
    }
}
