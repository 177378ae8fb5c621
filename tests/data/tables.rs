//! Tables as people save them, and what is wrong with some.

use std::fmt::Write;

use congruo::{DEFAULT_SORT, SoftStructure};

use crate::{ATOMS, Case, TABLE, THEORY, gzip, list, shared, table};

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines()
        .enumerate()
        .map(|(place, line)| change(place, line) + "\n")
        .collect()
}

#[test]
fn every_way_of_saving_gives_the_same_atoms() {
    let (header, body) = TABLE.split_once('\n').unwrap();
    let european = TABLE.replace(',', ";").replace('.', ",");
    let index = |name: &'static str| {
        move |n: usize, line: &str| {
            format!(
                "{},{line}",
                if n == 0 { name.into() } else { n.to_string() }
            )
        }
    };
    let texts = [
        TABLE.trim_end().to_owned(),
        TABLE.replace(',', "\t"),
        TABLE.replace(',', " | "),
        TABLE.replace(',', ", "),
        TABLE.replace('\n', "\r\n"),
        TABLE.replace('\n', "\r"),
        TABLE.replace('\n', ",,\n"),
        TABLE.replace('\n', "\n\n,,,\n  \n"),
        TABLE.replace("ë", "e\u{308}"),
        TABLE
            .replace("0.5", "50%")
            .replace("0.125", "12.5 %")
            .replace("0.25", "\"0,25\"")
            .replace("0.75", "7.5E-1"),
        format!("\u{feff}{TABLE}"),
        format!(" Relation ,X,Y, P\n{body}"),
        format!("Run 7, with a comma\n\nMade on,Monday,,\n{TABLE}"),
        format!("# a comment\n# {TABLE}"),
        format!("sep=;\n{european}"),
        format!("{TABLE}{TABLE}"),
        format!(
            "{header}\n{}",
            body.lines().rev().collect::<Vec<_>>().join("\n")
        ),
        each_line(TABLE, |_, line| {
            format!("\"{}\"", line.replace(',', "\",\""))
        }),
        each_line(TABLE, |_, line| format!(",{line}")),
        each_line(TABLE, index("")),
        each_line(TABLE, index("Unnamed: 0")),
        each_line(TABLE, index("index")),
        each_line(TABLE, |_, line| {
            line.rsplit_once(',')
                .map(|(rest, p)| format!("{p},{rest}"))
                .unwrap()
        }),
        each_line(TABLE, |n, line| {
            if n == 0 {
                "relation,arg1,arg2,p,note".into()
            } else {
                format!("{line},fine")
            }
        }),
        european,
    ];
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{TABLE}")
            .encode_utf16()
            .flat_map(order)
            .collect()
    };

    let others = [
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        gzip(TABLE.as_bytes()),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(others) {
        assert_eq!(
            table(THEORY, &bytes).atoms(),
            ATOMS,
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn quotes_may_follow_spaces_or_belong_to_a_name() {
    let cases = [
        (r#"A, "b, c" , 1"#, "b, c"),
        (r#"A,"""b""",1"#, r#""b""#),
        (r#"A,"Weird Al" Yankovic,1"#, r#""Weird Al" Yankovic"#),
        (r#"A,"b" and "c",1"#, r#""b" and "c""#),
        (r#"A,5" disk,"1""#, r#"5" disk"#),
    ];
    for (row, name) in cases {
        let case = table(THEORY, format!("relation,x,p\n{row}"));
        assert_eq!(case.atoms(), format!("A({name})=1"));
    }

    let spaced = "relation  x  y  p\nG  \"a b\"  \"a b\"  1 \n  A  \"a b\"  \"\"  0\n";
    assert_eq!(table(THEORY, spaced).atoms(), "G(a b,a b)=1 A(a b)=0");
}

#[test]
fn an_open_quote_swallows_no_rows() {
    for rows in ["A,\"c,1\nA,\"d\",1\n", "A,\"c,1\n", "A,c,\"1"] {
        let text = format!("relation,x,p\r\n\nA,\"a\nb\",1\n{rows}");
        table(THEORY, text).fails(&["line 5", "not closed"]);
    }
}

#[test]
fn json_gives_the_same_atoms() {
    let record = |place: usize, line: &str| match line.split(',').collect::<Vec<_>>()[..] {
        _ if place == 0 => String::new(),
        [relation, x, "", p] => {
            format!(r#"{{"p": "{p}", "relation": "{relation}", "args": ["{x}"]}}"#)
        }
        [relation, x, y, p] => {
            format!(r#"{{"relation": "{relation}", "args": ["{x}", "{y}"], "p": {p}}}"#)
        }
        _ => unreachable!(),
    };
    let lines = each_line(TABLE, record);
    assert_eq!(table(THEORY, &lines).atoms(), ATOMS);
    assert_eq!(
        table(THEORY, format!("[\n{}]", lines.trim().replace('\n', ",\n"))).atoms(),
        ATOMS
    );
    table(THEORY, lines.replace("0.125", "NaN")).fails(&["line 5, character"]);
    table(THEORY, lines.replace("0.125", "7")).fails(&["line 5, column `p`", "is 7"]);
    let nested = r#"{"id": 9007199254740993, "scores": {"A": 0.5, "B": true}}"#;
    assert_eq!(
        table("A(x) | B(x)", nested).atoms(),
        "A(9007199254740993)=0.5 B(9007199254740993)=1"
    );
}

#[test]
fn faults_are_named_with_their_place() {
    let faults: &[(&str, &str, &[&str])] = &[
        (
            "0.25",
            "0.2x",
            &["data.csv: line 3, column `p`", "`0.2x` is not a number"],
        ),
        ("0.25", "2.5", &["line 3, column `p`", "[0, 1]", "--logits"]),
        ("0.25", "nan", &["line 3, column `p`", "NaN"]),
        ("0.25", "", &["line 3, column `p`", "empty"]),
        ("0.25", "0,25", &["line 3", "5 cells", "decimal comma"]),
        (",0.25", "", &["line 3", "3 cells"]),
        ("G,ann,zoë", "G,ann,", &["line 3, column `y`", "empty"]),
        (
            "A,zoë,",
            "A,zoë,ann",
            &["line 7", "`A` takes 1 argument,", "`zoë`, `ann`"],
        ),
        ("G,ann,zoë", ",ann,zoë", &["line 3", "no relation"]),
        ("G,ann,zoë", "G,\"ann,zoë", &["line 3", "not closed"]),
        (
            "G,zoë,zoë",
            "G,ann,ann",
            &[
                "line 5",
                "G(ann, ann) is 0.125, but 0.5 on line 2",
                "--repeats",
            ],
        ),
        ("x,y,p", "x,y,pp", &["line 2", "--value"]),
        ("x,y,p", "x,logit,p", &["both `p`, `logit`"]),
        ("x,y,p", "arg2,arg1,p", &["out of order", "--args"]),
    ];
    for (right, wrong, parts) in faults {
        table(THEORY, TABLE.replace(right, wrong)).fails(parts);
    }
    table(THEORY, "").fails(&["empty"]);
    table(THEORY, "\n \n").fails(&["no rows"]);
    table(THEORY, "relation,x,p\na,ann,1\n").fails(&["no beliefs for", "`a` is not `A`"]);
    table(THEORY, "relation;x;logit\nA;a;-10,000\n").fails(&["line 2", "ambiguous"]);
    table(THEORY, "relation;x;logit\nA;a;0,5\nA;b;10.000\n").fails(&["line 3", "ambiguous"]);
    table(THEORY, "relation,x,logit\nA,a,5%\n").fails(&["percentage"]);
    table(THEORY, TABLE)
        .with(|options| options.args = list("x,yy"))
        .fails(&["no column `yy`", "`y`?"]);
}

#[test]
fn objects_are_in_natural_order_and_only_declared_relations_add_them() {
    let names = [
        "2",
        "010",
        "10",
        "a",
        "a2",
        "a10",
        "a_long_shared_prefix_9",
        "a_long_shared_prefix_11",
        "b",
    ];
    let rows: String = names
        .iter()
        .rev()
        .map(|name| format!("A,{name},1\nother,{name}!,7\n"))
        .collect();
    let beliefs = table(THEORY, format!("relation,x,p\n{rows}"))
        .read()
        .unwrap();
    assert_eq!(beliefs.names(DEFAULT_SORT).unwrap(), names);
    assert!(beliefs.notes()[0].contains("ignored `other`"));
}

#[test]
fn objects_that_look_alike_are_noted() {
    let beliefs = table(THEORY, TABLE.replace("A,ann", "A,Ann."))
        .read()
        .unwrap();
    assert_eq!(
        beliefs.notes(),
        ["`Ann.` and `ann` look alike, but are two objects"]
    );
}

#[test]
fn whole_numbers_that_pandas_wrote_as_floats_are_the_same_objects() {
    assert_eq!(
        table(THEORY, "relation,x,y,p\nG,10,10.0,0.5\nA,10,,1\n").atoms(),
        "G(10,10)=0.5 A(10)=1"
    );
}

#[test]
fn the_header_decides_the_scale_and_given_relations_are_facts() {
    let theory = "relation A/1  given F/1  rule: forall x where F(x). A(x)";
    assert_eq!(
        table(theory, "relation,x,logit\nA,a,0\nF,a,1\nF,b,0\n").atoms(),
        "A(a)=0.5 F(a)=1 F(b)=0"
    );
    assert_eq!(
        table(theory, "relation,x,p\nA,a,0\n")
            .with(|options| options.logits = true)
            .atoms(),
        "A(a)=0"
    );
    assert_eq!(
        table(theory, "relation,x,score\nA,a,0\n")
            .with(|options| options.logits = true)
            .atoms(),
        "A(a)=0.5"
    );
    let mixed =
        table(theory, "relation,x,logit\nA,a,0\n").file("more.csv", "relation,x,p\nA,b,1\n");
    assert_eq!(mixed.atoms(), "A(a)=0.5 A(b)=1");
    table(theory, "relation,x,p\nF,a,0.5\n").fails(&["line 2", "`given`"]);
}

#[test]
fn public_csv_files_have_their_known_cells() {
    let Some(folder) = shared("formats/csv-spectrum") else {
        return;
    };
    for entry in folder.join("csvs").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let known = std::fs::read(
            folder
                .join("json")
                .join(path.with_extension("json").file_name().unwrap()),
        )
        .unwrap();
        let records: Vec<serde_json::Map<_, _>> = serde_json::from_slice(&known).unwrap();
        for column in records[0]
            .keys()
            .filter(|&column| records.iter().all(|record| record[column] != ""))
        {
            let other = records[0]
                .keys()
                .find(|&other| other != column && records.iter().all(|r| r[other] != ""));
            let Some(other) = other else { continue };
            // Taking another column for the verdict makes this one the objects.
            let case = Case::new("A(x)")
                .file("data", std::fs::read(&path).unwrap())
                .with(|options| {
                    (options.args, options.outcome) = (vec![column.clone()], Some(other.clone()));
                    options.map = records
                        .iter()
                        .map(|record| (record[other].as_str().unwrap().into(), "A".into()))
                        .collect();
                });
            let mut names = case.read().unwrap().names(DEFAULT_SORT).unwrap();
            let mut expected: Vec<&str> = records
                .iter()
                .map(|record| record[column].as_str().unwrap().trim())
                .collect();
            names.sort();
            expected.sort();
            assert_eq!(names, expected, "{}", path.display());
        }
    }
}

/// Several megabytes, so that pieces end inside quoted cells and threads meet the same names.
#[test]
fn a_long_table_is_the_same_on_any_number_of_threads() {
    let name = |n: usize| {
        if n.is_multiple_of(3) {
            format!("{n} says \"hi\",\nthen more")
        } else {
            format!("{n}")
        }
    };
    let (mut text, rows) = ("relation,x,y,p\n".to_owned(), 90_000);
    let cell = |n: usize| format!("\"{}\"", name(n).replace('"', "\"\""));
    (0..rows).for_each(|n| {
        writeln!(
            text,
            "G,{},{},{}",
            cell(n / 7),
            cell(n % 9973),
            n as f64 / 1e5
        )
        .unwrap()
    });
    let line = text.lines().count() + 1;
    let (good, bad) = (
        table(THEORY, &text),
        table(THEORY, format!("{text}G,a,b,oops\n{text}G,a,b,later\n")),
    );
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let beliefs = pool.install(|| good.read()).unwrap();
        assert_eq!(
            beliefs.names(DEFAULT_SORT).unwrap(),
            (0..=(rows - 1) / 7).map(name).collect::<Vec<_>>()
        );
        assert!(
            (0..rows)
                .all(|n| beliefs.belief("G", &[n / 7, n % 9973]).probability() == n as f64 / 1e5)
        );
        pool.install(|| bad.fails(&[&format!("line {line},"), "oops"]));
    }
}
