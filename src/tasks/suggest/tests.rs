//! The premises of AMIE's rules on CoDEx-M. Finding those of four atoms takes minutes, so each is
//! counted by itself.

use super::candidate::Body;
use super::*;

#[test]
fn the_premises_are_amies() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/kg/codex-m");
    let Ok(rules) = std::fs::read_to_string(folder.join("amie-rules.tsv")) else {
        return eprintln!("skipped: {} is missing", folder.display());
    };
    let (triples, options) = (folder.join("triples.txt.gz"), SuggestOptions::default());
    let known = Known::read([Source::Path(triples.to_str().unwrap())], &options.reading).unwrap();
    let (miner, graph) = (
        Miner::new(&known, &options),
        Graph::new(known.size(), &known.relations),
    );
    let link = |name: &str| {
        2 * known
            .relations
            .iter()
            .position(|known| known.0 == name)
            .unwrap() as u32
    };
    // All but one are chains from ?a to ?b.
    let chains = Vec::from_iter(rules.lines().skip(1).filter(|line| !line.contains("?p")));
    assert_eq!(chains.len(), 43);
    for cells in chains
        .into_iter()
        .map(|line| Vec::from_iter(line.split('\t')))
    {
        let mut links: Vec<u32> = cells[0]
            .split_whitespace()
            .filter(|word| word.starts_with('P'))
            .map(link)
            .collect();
        let head = links.pop().unwrap();
        let (premises, known) = miner
            .premises(
                &graph,
                &Body::Path(links.into()),
                &[head],
                f64::INFINITY,
                &mut horn::Marks::new(graph.size()),
            )
            .unwrap();
        assert_eq!(
            [premises[0], known[0]].map(|count| count.to_string()),
            [cells[5], cells[6]],
            "{}",
            cells[0]
        );
    }
}
