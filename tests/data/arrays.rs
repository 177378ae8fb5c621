//! `.npy`, `.npz`, safetensors, folders and Parquet.

use congruo::{ErrorKind, SoftStructure, io};
use serde_json::Value;

use crate::{ATOMS, Case, TABLE, THEORY, fixture, gzip, list, pairs, shared};

pub fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        data,
    ]
    .concat()
}

pub fn floats(shape: &str, values: &[f32]) -> Vec<u8> {
    npy(
        "<f4",
        shape,
        &values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect::<Vec<u8>>(),
    )
}

#[test]
fn public_npy_files_have_their_known_values() {
    let Some(folder) = shared("formats/npy") else {
        return;
    };
    let expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    for (key, expected) in expected.as_object().unwrap() {
        let (file, array) = key.split_once(':').unwrap_or((key, ""));
        let shape: Vec<usize> = serde_json::from_value(expected["shape"].clone()).unwrap();
        let source = if array.is_empty() { "X=array" } else { "array" };
        let case = Case::new(&format!("relation X/{}  rule: true", shape.len()))
            .file(source, std::fs::read(folder.join(file)).unwrap())
            .with(|options| (options.logits, options.map) = (true, pairs(&format!("{array}=X"))));
        let Some(values) = expected["values_c_order"].as_array() else {
            case.fails(&["holds"]);
            continue;
        };
        let beliefs = case.read().unwrap();
        for (offset, value) in values.iter().enumerate() {
            let index =
                |axis: usize| offset / shape[axis + 1..].iter().product::<usize>() % shape[axis];
            let belief = beliefs.belief("X", &(0..shape.len()).map(index).collect::<Vec<_>>());
            match value {
                Value::Bool(truth) => assert_eq!(belief.probability(), f64::from(*truth), "{key}"),
                Value::String(text) => {
                    assert_eq!(belief.logit().to_string().to_lowercase(), *text, "{key}")
                }
                number => assert_eq!(Some(belief.logit()), number.as_f64(), "{key}"),
            }
        }
    }
}

#[test]
fn a_header_is_read_as_python_reads_it() {
    let array = |shape: &str| Case::new("A(x)").file("A.npy", floats(shape, &[0.5, 1.0]));

    for shape in ["2,", " 2 , ", "2L,"] {
        assert_eq!(array(shape).atoms(), "A(0)=0.5 A(1)=1");
    }
    for shape in ["-2,", "2.0,", "'2',", "2 2", &"(".repeat(10_000)] {
        array(shape).fails(&["A.npy", "damaged", "its header"]);
    }
}

#[test]
fn archives_are_read_plain_and_gzipped() {
    for name in ["deflated.npz", "bfloat16.safetensors"] {
        assert_eq!(Case::new(THEORY).file(name, fixture(name)).atoms(), ATOMS);
        assert_eq!(
            Case::new(THEORY)
                .file("packed", gzip(&fixture(name)))
                .atoms(),
            ATOMS
        );
    }
    let beliefs = Case::new(THEORY)
        .file("a.npz", fixture("deflated.npz"))
        .read()
        .unwrap();
    assert!(beliefs.notes()[0].contains("ignored `extra`"));
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_is_read_in_its_usual_codecs_and_types() {
    for name in [
        "none", "snappy", "zstd", "gzip", "brotli", "lz4", "v2", "attrs",
    ] {
        assert_eq!(
            Case::new(THEORY)
                .file("data", fixture(&format!("{name}.parquet")))
                .atoms(),
            ATOMS,
            "{name}"
        );
    }
    let atoms = Case::new("A(x) | B(x) | C(x) | D(x)")
        .file("data", fixture("types.parquet"))
        .atoms();
    let expected = "A(_77)=0.5 A(_78)=0.25 B(_77)=1 B(_78)=0 C(_77)=0.125 D(_77)=0.75 D(_78)=1";
    assert_eq!(atoms, expected.replace('_', "11529215046068469"));
}

#[cfg(feature = "parquet")]
#[test]
fn parquets_widest_decimals_keep_their_values() {
    let atoms = Case::new("A(x)")
        .file("data", fixture("decimals.parquet"))
        .atoms();
    let [first, second] = [
        (1u128 << 100).to_string(),
        "340282366920938463463374607431768211457".to_owned(),
    ];
    assert_eq!(atoms, format!("A({first})=0.5 A({second})=0.1"));
}

#[test]
fn a_folder_or_single_files_make_one_structure() {
    let files = |prefixes: [&str; 3]| {
        Case::new(THEORY)
            .file(
                &format!("{}G.npy", prefixes[0]),
                floats("2, 2", &[0.5, 0.25, 1.0, 0.125]),
            )
            .file(
                &format!("{}A.csv", prefixes[1]),
                "name,p\nzoë,0\nann,0.75\n",
            )
            .file(&format!("{}objects.txt", prefixes[2]), "ann\r\nzoë\r\n")
    };
    assert_eq!(files(["G=1", "A=2", "objects=3"]).atoms(), ATOMS);
    let mut folder = files([""; 3]).file("notes.md", "Not data.");
    folder.sources = vec![folder.folder.path().display().to_string()];
    assert_eq!(folder.atoms(), ATOMS);
}

#[test]
fn a_matrix_with_labels_gives_unary_relations() {
    let (theory, expected) = ("A(x) -> B(x)", "A(0)=1 A(1)=0.125 B(0)=0.5 B(1)=0");
    assert_eq!(
        Case::new(theory)
            .file("a.npz", fixture("labelled.npz"))
            .atoms(),
        expected
    );
    let bare = || {
        Case::new(theory).file(
            "scores.npy",
            floats("2, 3", &[0.5, 0.25, 1.0, 0.0, 0.75, 0.125]),
        )
    };
    assert_eq!(
        bare()
            .with(|options| options.labels = list("B,other,A"))
            .atoms(),
        expected
    );
    bare()
        .with(|options| options.labels = list("B,A"))
        .fails(&["2 labels", "[2, 3]"]);
    bare().fails(&["NAME=", "--labels"]);

    let values: Vec<f32> = (0..6000).map(|n| n as f32 / 8192.0).collect();
    let long = Case::new(theory)
        .file("long.npy", floats("3000, 2", &values))
        .with(|o| o.labels = list("A,B"));
    let beliefs = long.read().unwrap();
    assert!((0..6000).all(
        |n| beliefs.belief(["A", "B"][n % 2], &[n / 2]).probability() == f64::from(values[n])
    ));
}

#[test]
fn sources_must_agree() {
    let npz = || Case::new(THEORY).file("a.npz", fixture("deflated.npz"));
    npz()
        .file("b.csv", TABLE)
        .fails(&["given twice", "a.npz", "b.csv"]);
    npz()
        .file("objects=names", "zoë\nann\n")
        .fails(&["same order"]);
    let numbered = Case::new(THEORY).file("G=g.npy", floats("1, 1", &[1.0]));
    numbered
        .file("b.csv", "relation,x,p\nA,0,1\nA,ann,1\n")
        .fails(&["line 3, column `x`", "`ann`", "objects=FILE"]);
}

#[test]
fn pickles_are_refused_with_the_cure() {
    Case::new(THEORY)
        .file("a.npz", fixture("pickled.npz"))
        .fails(&["`objects`", "pickle", "dtype=str"]);
    Case::new(THEORY)
        .file("a.pkl", b"\x80\x04\x95\x05\0\0\0\0\0\0\0]\x94.")
        .fails(&["pickle", "np.savez"]);
}

#[test]
fn promises_are_checked_before_memory_is_taken() {
    for shape in ["1000000, 1000000", "4294967296, 4294967296", "2, 2"] {
        Case::new(THEORY)
            .file("G=g.npy", floats(shape, &[0.5; 3]))
            .fails(&["g.npy", "promises", "holds 12"]);
    }
    let header = br#"{"G":{"dtype":"F32","shape":[100000,100000],"data_offsets":[0,40000000000]}}"#;
    Case::new(THEORY)
        .file(
            "a",
            [&(header.len() as u64).to_le_bytes()[..], header].concat(),
        )
        .fails(&["promises"]);
    Case::new(THEORY)
        .file("a", b"\xff\xff\xff\xff\0\0\0\0{}")
        .fails(&["promises"]);

    // The last member of a gzip file is small here, so only counting finds the size.
    let members = [gzip(TABLE.as_bytes()), gzip(b"\n")].concat();
    let parquet = cfg!(feature = "parquet").then(|| fixture("zstd.parquet"));
    for bytes in [fixture("deflated.npz"), gzip(TABLE.as_bytes()), members]
        .into_iter()
        .chain(parquet)
    {
        let error = Case::new(THEORY)
            .file("a", bytes)
            .with(|options| options.max_inflated = 50)
            .read()
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    }
}

#[test]
fn a_changed_byte_in_an_archive_is_found() {
    let mut bytes = fixture("labelled.npz");
    let place = bytes
        .windows(4)
        .position(|window| window == 0.75f32.to_le_bytes())
        .unwrap();
    bytes[place] = 1;
    Case::new("A(x)").file("a.npz", bytes).fails(&["damaged"]);
}

#[test]
fn a_file_is_written_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    io::write_atomically(&path, |out| out.write_all(b"old")).unwrap();
    let half = |out: &mut dyn std::io::Write| {
        out.write_all(b"n")
            .and(Err(std::io::Error::other("disk full")))
    };
    assert!(
        io::write_atomically(&path, half)
            .unwrap_err()
            .to_string()
            .contains("disk full")
    );
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn names_come_in_many_kinds_of_list() {
    let texts = [
        "a b\nc\n",
        "2 c\n1 a b\n",
        "var\tlabel\n0\ta b\n1\tc\n",
        "label,note\na b,\"x,y\"\nc,\n",
        r#"["a b", "c"]"#,
    ];
    for text in texts {
        let case = Case::new(THEORY).file("names", text);
        assert_eq!(
            io::read_names(case.sources[0].as_ref()).unwrap(),
            ["a b", "c"],
            "{text}"
        );
    }
}
