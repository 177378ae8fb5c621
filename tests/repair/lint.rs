use std::time::Duration;

use congruo::Theory;
use congruo::lint::{Lint, LintOptions, lint};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::brute::{config, formula, place, theory_text};

fn linted(text: &str, size: usize) -> Lint {
    let mut options = LintOptions::default();
    (options.size, options.budget) = (size, Duration::MAX);
    lint(&Theory::parse(text).unwrap(), &options).unwrap()
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn agrees_with_brute_force(sentences in vec(formula(), 1..5)) {
        let found = linted(&theory_text(&sentences), 2);
        // For each world, the set of sentences that it satisfies.
        let held = |world| sentences.iter().rev().fold(0, |set, f| set << 1 | u32::from(f.always(2, world)));
        let worlds: Vec<u32> = (0..1 << 11).map(held).collect();
        let possible = |set: u32, failed: u32| worlds.iter().any(|world| world & (set | failed) == set);
        let set = |names: &[String]| names.iter().map(|name| 1 << name[1..].parse::<u32>().unwrap()).sum::<u32>();
        let all = (1 << sentences.len()) - 1;
        let members = |set: u32| (0..4).map(|index| 1 << index).filter(move |member| set & member != 0);
        let minimal = |set, failed| !possible(set, failed) && members(set).all(|one| possible(set ^ one, failed));

        prop_assert!(found.complete);
        prop_assert_eq!(found.satisfiable, Some(possible(all, 0)));
        prop_assert_eq!(found.models, Some(worlds.iter().filter(|&&world| world == all).count() as u64));
        let (last, tautologies) = found.tautologies.split_last().unwrap();
        prop_assert_eq!(last, "all");
        prop_assert_eq!(set(tautologies), members(all).filter(|&one| !possible(0, one)).sum::<u32>());
        let Some(example) = found.example else {
            prop_assert!(minimal(set(&found.clash), 0));
            return Ok(());
        };
        let bit = |atom: &String| {
            let args: Vec<usize> = atom.chars().filter_map(|c| c.to_digit(10)).map(|digit| digit as usize).collect();
            1usize << place(2, atom.split('(').next().unwrap(), &args)
        };
        prop_assert_eq!(worlds[example.iter().map(bit).sum::<usize>()], all);
        let implied = members(all).filter(|&one| possible(0, one) && !possible(all ^ one, one));
        prop_assert_eq!(found.redundant.len(), implied.count());
        for redundant in &found.redundant {
            prop_assert!(minimal(set(&redundant.follows_from), set(std::slice::from_ref(&redundant.name))));
        }
    }
}

#[test]
fn counts_known_families() {
    let transitive = "t: G(i,j) & G(j,k) -> G(i,k)";
    assert_eq!(
        [1, 2, 3, 4].map(|size| linted(transitive, size).models.unwrap()),
        [2, 13, 171, 3994]
    );
    assert_eq!(linted(crate::repair::TOTAL_ORDER, 5).models, Some(120));
    let free = linted("s: R(a, b) | !R(a, b)", 10);
    assert_eq!(free.models, None);
    assert!((free.ln_models.unwrap() - 100.0 * 2f64.ln()).abs() < 1e-9);
}

#[test]
fn names_the_sizes_that_have_a_model() {
    let matching = "relation M/2, spare/1
        one: forall a. exists exactly 1 b. M(a, b);  mutual: M(a, b) -> M(b, a);  other: !M(a, a)";
    let found = linted(matching, 3);
    assert_eq!(found.clash, ["one", "mutual", "other"]);
    assert_eq!(found.satisfiable_at, [2, 4, 6]);
    assert_eq!(found.unused_relations, ["spare"]);
}

#[test]
fn sizes_go_by_sort_and_hold_the_constants() {
    let theory =
        Theory::parse("sort P, F relation likes(P, F) s: likes(\"ann\", f) -> likes(\"bo\", f)")
            .unwrap();
    let mut options = LintOptions::default();
    (options.size, options.sizes) = (1, vec![("F".to_owned(), 4)]);
    let found = lint(&theory, &options).unwrap();
    assert_eq!(found.sizes, [("P".to_owned(), 2), ("F".to_owned(), 4)]);
    assert_eq!(found.models, Some(81));
    options.sizes[0].0 = "Film".to_owned();
    assert!(
        lint(&theory, &options)
            .unwrap_err()
            .to_string()
            .contains("no sort `Film`")
    );
    (options.size, options.sizes) = (usize::MAX, Vec::new());
    assert!(
        lint(&theory, &options)
            .unwrap_err()
            .to_string()
            .contains("smaller --size")
    );
}

#[test]
fn no_time_gives_no_verdict() {
    let mut options = LintOptions::default();
    options.budget = Duration::ZERO;
    let found = lint(
        &Theory::parse(crate::repair::TOTAL_ORDER).unwrap(),
        &options,
    )
    .unwrap();
    assert_eq!((found.satisfiable, found.complete), (None, false));
}

#[test]
fn a_large_theory_has_the_findings_of_its_parts() {
    let chain: String = (0..60)
        .map(|link| format!("up{link}: L{link}(x) -> L{}(x)\n", link + 1))
        .collect();
    let found = linted(
        &format!(
            "{chain}short: L3(x) -> L6(x)\nlong: L0(x) -> L50(x)\nempty: L9(x) | !L9(x)\nsome: \
             exists x. L30(x)"
        ),
        2,
    );
    let premises: Vec<_> = found
        .redundant
        .iter()
        .map(|found| (found.name.as_str(), found.follows_from.len()))
        .collect();
    assert!(
        premises == [("short", 3), ("long", 50)] || premises == [("short", 3), ("long", 48)],
        "{premises:?}"
    );
    assert_eq!(found.redundant[0].follows_from, ["up3", "up4", "up5"]);
    assert_eq!(
        (found.tautologies, found.complete, found.models),
        (vec!["empty".to_owned()], true, Some(62 * 62 - 31 * 31))
    );
}
