//! No bytes make a reader panic, and what a CSV library writes is read back.

use std::collections::BTreeMap;

use congruo::io::{self, Repeats};
use congruo::{DEFAULT_SORT, SoftStructure};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::arrays::{floats, npy};
use crate::{Case, TABLE, THEORY, fixture, gzip, list, pairs, table};

const NAME: &str = "[a-c\"][a-c0-9 ,;|\t\n\"é]{0,12}[a-c\"]";

fn samples() -> Vec<Vec<u8>> {
    let files = [
        "deflated.npz",
        "labelled.npz",
        "bfloat16.safetensors",
        "none.parquet",
        "v2.parquet",
        "types.parquet",
    ];
    let texts = [
        TABLE,
        ",a,b\na,0,1\nb,1,0.5\n",
        "a\tG\tb\t1\n",
        r#"{"relation": "G", "args": ["a", "b"], "p": 1}"#,
    ];
    let others = [
        floats("2, 2", &[0.5; 4]),
        npy("<U1", "2,", b"a\0\0\0b\0\0\0"),
        gzip(TABLE.as_bytes()),
    ];
    files
        .map(fixture)
        .into_iter()
        .chain(texts.map(Vec::from))
        .chain(others)
        .collect()
}

/// Reads `bytes` with the options whose bits are set in `flags`. An error must be safe to print.
fn survives(bytes: &[u8], flags: u16) {
    let on = |bit: u16| flags >> bit & 1 == 1;
    let theory = if on(0) {
        THEORY
    } else {
        "relation G/2 rule: G(x, y)"
    };
    let source = [
        "data",
        "data",
        "data",
        "G=data",
        "A=data",
        "G.csv",
        "A.csv",
        "objects=data",
    ][usize::from(flags >> 13)];
    let case = Case::new(theory).file(source, bytes).with(|options| {
        options.logits = on(1);
        options.repeats = if on(2) { Repeats::Mean } else { Repeats::Error };
        options.args = if on(3) && on(4) {
            list(["a", "a,b", "1,2", "row"][usize::from(flags >> 5 & 3)])
        } else {
            vec![]
        };
        options.outcome = (on(7) && on(8)).then(|| "verdict".into());
        options.map = pairs(if on(8) { "1=G,a=A,b=skip" } else { "" });
        options.labels = if on(9) && on(10) { list("A,G") } else { vec![] };
    });
    let by = || io::read_split(&case.theory, &case.sources, &case.options, "a").map(drop);
    if let Err(error) = if on(11) && on(12) {
        by()
    } else {
        case.read().map(drop)
    } {
        assert!(
            !error
                .to_string()
                .contains(|c: char| c.is_control() && c != '\n'),
            "{error:?}"
        );
    }
}

fn config(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn arbitrary_bytes(bytes in prop::collection::vec(any::<u8>(), 0..200), flags: u16) {
        survives(&bytes, flags);
    }

    #[test]
    fn mutated_files(
        mut bytes in select(samples()),
        changes in prop::collection::vec((any::<Index>(), any::<u8>(), 0..8), 1..4),
        flags: u16,
    ) {
        for (place, byte, kind) in changes {
            let place = place.index(bytes.len());
            match kind {
                0 => bytes.truncate(place + 1),
                1 => bytes.insert(place, byte),
                2 => bytes[place] = b'0' + byte % 10,
                _ => bytes[place] = byte,
            }
        }
        survives(&bytes, flags);
    }

    #[test]
    fn tables_of_meaningful_words(
        cells in prop::collection::vec(
            select(&["", "", "G", "A", "a", "b", "0", "1", "0.5", "0.5", "p", "relation", "head", "tail", "id",
                     "verdict", "logit", "\"", "\n", "# a", "inf", "1;2", " "][..]),
            1..16,
        ),
        width in 1..6usize,
        flags: u16,
    ) {
        survives(cells.chunks(width).map(|row| row.join(",") + "\n").collect::<String>().as_bytes(), flags);
    }

    #[test]
    fn what_the_csv_crate_writes_is_read_back(
        rows in prop::collection::btree_map(NAME, (0.0..1.0f64, 0..20usize), 1..8),
        delimiter in select(&b",;\t|"[..]),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["relation", "x", "p"]).unwrap();
        let mut expected = BTreeMap::new();
        for (name, (p, digits)) in &rows {
            let p = format!("{p:.digits$}");
            writer.write_record(["A", name, &p]).unwrap();
            expected.insert(name.clone(), p.parse::<f64>().unwrap());
        }
        let beliefs = table(THEORY, writer.into_inner().unwrap()).read().unwrap();
        let names = beliefs.names(DEFAULT_SORT).unwrap().into_iter().enumerate();
        let found: BTreeMap<_, _> = names.map(|(n, name)| (name, beliefs.belief("A", &[n]).probability())).collect();
        prop_assert_eq!(found, expected);
    }
}
