//! Paths, encodings and imports.

use congruo::Theory;

use crate::{assert_fails, folder, names, parse, structure};

#[test]
fn encodings_and_line_ends_make_no_difference() {
    let text = "# é\ns: ∀x. P(x) # note\nt: größer(x, \"é\")\n";
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let forms = [
        marked.clone().into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        text.replace(' ', "\u{a0}").into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
    ];
    for bytes in forms {
        let folder = folder(&[("t.thy", bytes)]);
        assert_eq!(
            structure(&Theory::load(folder.path().join("t.thy")).unwrap()),
            structure(&parse(text))
        );
    }
}

#[test]
fn files_that_hold_no_theory_are_explained() {
    let files: [(&[u8], &str); 5] = [
        (b"s: a\nt: caf\xe9", "line 2 is not valid UTF-8"),
        (b"PK\x03\x04\0\0", "give the theory first"),
        (b"relation,a,b,p\nG,x,y,0.5\n", "give the theory first"),
        (b"# nothing\n", "no sentences"),
        (b"G(i,j) -> !G(j,i)", "each sentence starts with its name"),
    ];
    for (bytes, words) in files {
        assert_fails(
            Theory::load(folder(&[("t", bytes)]).path().join("t")),
            words,
        );
    }
}

#[test]
fn resolve_takes_a_path_a_name_or_a_rule() {
    let folder = folder(&[("rules (old).thy", "s: a")]);
    let inside = |name: &str| Theory::resolve(folder.path().join(name).to_str().unwrap());
    assert_eq!(names(&inside("rules (old).thy").unwrap()), ["s"]);
    assert_fails(inside("rules (odl).thy"), "rules (old).thy`?");
    assert_fails(inside("rules (old)"), "rules (old).thy`?");
    assert_fails(inside(""), "is a folder");
    assert_eq!(
        Theory::resolve("taxonomy").unwrap().name(),
        Some("taxonomy")
    );
    assert_fails(Theory::resolve("ordinalty"), "did you mean `ordinality`?");
    assert_fails(
        Theory::resolve("ordinality.thy"),
        "did you mean `ordinality`?",
    );
    assert_fails(
        Theory::resolve("partial-order"),
        "did you mean `partial_order`?",
    );
    for name in ["zzzzzz", "", "C:\\work\\rules", "this and that.thy"] {
        assert_fails(Theory::resolve(name), "no file or shipped theory");
    }
    for rule in [
        "G(i,j) -> !G(j,i)",
        "a | b",
        "not a",
        "\"/film/sequel\"(f, f)",
        "relation G/2 rule: G(i, i)",
    ] {
        assert_eq!(names(&Theory::resolve(rule).unwrap()), ["rule"]);
    }
    assert_eq!(
        names(&Theory::resolve("G is transitive").unwrap()),
        ["G_transitive"]
    );
    assert_fails(Theory::resolve("G(i,j) ->"), "<rule>:1:10");
}

#[test]
fn imports_are_relative_and_read_once() {
    let folder = folder(&[
        (
            "main.thy",
            "theory main  last: R(x, x)  import \"lib/a.thy\", \"lib/b.thy\", equivalence",
        ),
        (
            "lib/a.thy",
            "import \"base.thy\"  relation R/2  R is looped",
        ),
        (
            "lib/b.thy",
            "import \"../lib/base.thy\", equivalence  b: R(x, y)",
        ),
        (
            "lib/base.thy",
            "theory base  relation R/2  pattern looped(S): S(x, x)  base: true",
        ),
    ]);
    let theory = Theory::load(folder.path().join("main.thy")).unwrap();
    assert_eq!(theory.name(), Some("main"));
    assert_eq!(
        names(&theory),
        [
            "base",
            "R_looped",
            "same_reflexive",
            "same_symmetric",
            "same_transitive",
            "b",
            "last"
        ]
    );
}

#[test]
fn faults_in_imports_name_their_files() {
    let folder = folder(&[
        ("a.thy", "import \"b.thy\""),
        ("b.thy", "import \"a.thy\""),
        ("outer.thy", "import \"broken.thy\""),
        ("broken.thy", "\ns: a &"),
        ("clash.thy", "import equivalence  relation same/3"),
        ("typo.thy", "import \"brokn.thy\""),
    ]);
    let load = |name| Theory::load(folder.path().join(name));
    assert_fails(load("a.thy"), "the imports form a cycle");
    assert_fails(load("outer.thy"), "broken.thy:2:7");
    assert_fails(load("clash.thy"), "equivalence:3:10");
    assert_fails(load("typo.thy"), "did you mean `broken.thy`?");
}
