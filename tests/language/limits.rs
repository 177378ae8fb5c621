//! Deep, long and explosive theories.

use congruo::{ErrorKind, Theory};

use crate::{assert_fails, folder, parse};

/// What goes before and after a formula to make it one level deeper.
const WRAPPERS: [(&str, &str); 10] = [
    ("(", ")"),
    ("!", ""),
    ("!(", ")"),
    ("a -> ", ""),
    ("", " <-> a"),
    ("(a & ", ")"),
    ("(", " | a)"),
    ("exactly(1, ", ")"),
    ("table(", ") { T }"),
    ("atmost(1, a, ", ", a)"),
];

fn nested((before, after): (&str, &str), depth: usize, core: &str) -> String {
    format!("s: {}{core}{}", before.repeat(depth), after.repeat(depth))
}

fn on_a_small_stack(work: fn()) {
    std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn nesting_is_allowed_up_to_its_limit_and_refused_after() {
    on_a_small_stack(|| {
        for wrapper in WRAPPERS {
            let printed = parse(&nested(wrapper, 200, "P(\"o\")")).to_string();
            assert_eq!(parse(&printed).joint().unwrap().sentences().len(), 1);
            for depth in [202, 20_000] {
                let error = Theory::parse(&nested(wrapper, depth, "a")).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Limit);
                assert!(
                    error.to_string().contains("nesting limit of 200"),
                    "{error}"
                );
            }
        }
        assert_fails(
            Theory::parse(&nested(("exists x. ", ""), 20_000, "a")),
            "nesting limit of 200",
        );
        assert_fails(
            Theory::parse(&nested(("(a <-> a -> a | a xor a & !", ")"), 199, "a")),
            "nesting limit of 200",
        );
    });
}

/// Each of these would take 2^190 steps if a bracket were read twice.
#[test]
fn a_fault_deep_in_brackets_is_found_without_backtracking() {
    on_a_small_stack(|| {
        for wrapper in WRAPPERS.into_iter().chain([
            ("table(", ")"),
            ("forall x where (", "). a"),
            ("not(", ")"),
        ]) {
            assert_fails(Theory::parse(&nested(wrapper, 190, "?")), "found `?`");
        }
    });
}

#[test]
fn flat_chains_and_lists_may_be_long() {
    on_a_small_stack(|| {
        let atoms: Vec<String> = (0..100_000).map(|n| format!("p{n}(x)")).collect();
        assert_eq!(parse(&atoms.join(" & ")).relations().len(), 100_000);
        let sentences: String = (0..20_000)
            .map(|n| format!("s{n}: exists y. R(x, y, \"{n}\") "))
            .collect();
        assert_eq!(
            parse(&sentences).joint().unwrap().sentences()[0]
                .text()
                .matches("exists")
                .count(),
            20_000
        );
    });
}

#[test]
fn other_limits_are_named() {
    assert_fails(
        Theory::parse(&" ".repeat((8 << 20) + 1)),
        "size limit of 8 MiB",
    );
    assert_fails(
        Theory::load(folder(&[("t", " ".repeat(9 << 20))]).path().join("t")),
        "size limit of 8 MiB",
    );
    let atoms: Vec<String> = (0..65).map(|n| format!("P(x{n})")).collect();
    assert_fails(Theory::parse(&atoms.join(" | ")), "limit of 64 variables");
    let sentences: String = atoms
        .iter()
        .enumerate()
        .map(|(n, atom)| format!("s{n}: {atom} "))
        .collect();
    assert_fails(parse(&sentences).joint(), "limit of 64 variables");

    let patterns = |depth: usize, subjects: &str| {
        let steps: String = (0..depth)
            .map(|n| format!("pattern p{n}(R) {{ {subjects} are p{} }} ", n + 1))
            .collect();
        Theory::parse(&format!("{steps} pattern p{depth}(R) {{}} G is p0"))
    };
    assert_fails(patterns(40, "R"), "nesting limit of 32");
    assert_fails(patterns(30, "R, R, R"), "size limit of 5,000,000");

    let files: Vec<_> = (0..40)
        .map(|n| (format!("{n}"), format!("import \"{}\"", n + 1)))
        .collect();
    let files: Vec<_> = files
        .iter()
        .map(|(name, text)| (name.as_str(), text))
        .collect();
    assert_fails(
        Theory::load(folder(&files).path().join("0")),
        "nesting limit of 32",
    );
}
