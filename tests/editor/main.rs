//! `congruo lsp`, as an editor drives it. `neovim.lua` does the same through a real one.

#![cfg(unix)]

mod client;

use congruo::ShippedTheory;
use serde_json::{Value, json};

use client::{Editor, covered, edited, position};

const FILMS: &str = "\
sort Person, Film
relation likes(Person, Film), knows(Person, Person)
pattern mutual(R): R(x, y) -> R(y, x)
knows is mutual, transitive
taste: forall a: Person, b, f. knows(a, b) & likes(a, f) -> likes(b, f)
test one_way: breaks knows_mutual { knows(ann, bob) }
test back: entails knows(a, b) -> knows(b, a)
";

/// Each diagnostic's text in the file, and its severity.
fn marked<'a>(text: &'a str, diagnostics: &[Value]) -> Vec<(&'a str, u64)> {
    let mark = |own: &Value| {
        (
            covered(text, &own["range"]),
            own["severity"].as_u64().unwrap(),
        )
    };
    diagnostics.iter().map(mark).collect()
}

#[test]
fn errors_come_several_at_once_and_none_follows_from_another() {
    let text = "relation likes/2, knows/2\n\
        given colleague/\n\
        a: likes(x, y) && likes(y, x)\n\
        group g {\n\
        b: lkies(x, y)\n\
        c: knows(x, y) => knows(y, x)\n\
        d: forall x, z. knows(x, x)\n\
        }\n\
        e: colleague(x, y) -> knows(x)\n\
        knows is transitve\n";
    let mut editor = Editor::start();
    editor.open("a.thy", text);
    let found = editor.diagnostics("a.thy");
    assert_eq!(
        marked(text, &found),
        [
            ("", 1),
            ("&&", 1),
            ("=>", 1),
            ("lkies", 1),
            ("transitve", 1),
            ("z", 2)
        ]
    );
    assert!(
        found[1]["message"]
            .as_str()
            .unwrap()
            .contains("help: write `&`")
    );

    editor.change("a.thy", "a: likes(x, y)");
    assert!(editor.diagnostics("a.thy").is_empty());
    assert_eq!(editor.quit(), Some(0));
}

#[test]
fn a_quick_fix_lands_on_its_name_beyond_ascii() {
    let mut editor = Editor::start();
    editor.open("a b.thy", "");
    for (text, place, mended) in [
        // A character of two units, an accent that is written apart, and Windows' line ends.
        (
            "relation \"😀\"/1, cafe\u{301}s/1\r\ns: ∀x. \"😀\"(x) ∧ cafe\u{301}s(x) → cafez(x)\r\n",
            "caf|ez",
            ("cafez", "cafés"),
        ),
        ("relaton likes/2\n", "rel|aton", ("relaton", "relation")),
        (
            "\u{feff}relation likes/1  test t: entails liks(x)",
            "|liks",
            ("liks", "likes"),
        ),
        (
            "relation \"is a\"/2\ns: isa(x, y)",
            "|isa",
            ("isa(", "\"is a\"("),
        ),
    ] {
        editor.change("a b.thy", text);
        let fixes = editor
            .ask("codeAction", "a b.thy", position(text, place), "")
            .unwrap();
        let edits = &fixes[0]["edit"]["changes"][editor.uri("a b.thy")];
        assert_eq!(edited(text, edits), text.replace(mended.0, mended.1));
    }
}

#[test]
fn completion_offers_what_fits_a_line_that_is_half_typed() {
    let mut editor = Editor::start();
    editor.open("a.thy", FILMS);
    for (line, offered, not_offered) in [
        ("new: knows(a, b) -> li", "likes", "Person"),
        ("new: forall a: Pe", "Person", "likes"),
        ("knows is asym", "asymmetric", "likes"),
        ("knows is ", "mutual", "likes"),
        ("import ", "ordinality", "likes"),
        ("kn", "knows", "Person"),
    ] {
        let text = FILMS.replace("pattern", &format!("{line}\npattern"));
        editor.change("a.thy", &text);
        let items = editor
            .ask(
                "completion",
                "a.thy",
                position(&text, &format!("{line}|\npattern")),
                "",
            )
            .unwrap();
        let labels = Vec::from_iter(
            items
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item["label"].as_str().unwrap()),
        );
        assert!(
            labels.contains(&offered) && !labels.contains(&not_offered),
            "{line}: {labels:?}"
        );
    }
}

#[test]
fn hover_shows_a_signature_or_an_expansion_with_its_table() {
    let mut editor = Editor::start();
    editor.open("a.thy", FILMS);
    let mut hover = |place| {
        let found = editor
            .ask("hover", "a.thy", position(FILMS, place), "")
            .unwrap();
        found["contents"]["value"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };

    assert_eq!(
        hover("-> li|kes"),
        "```congruo\nrelation likes(Person, Film)\n```"
    );
    assert_eq!(
        hover("is mu|tual"),
        "```congruo\nknows_mutual: forall x, y. knows(x, y) -> knows(y, x)\n```\n\n```text\n\
         knows(x, y)  knows(y, x)\n\
         T            T            holds\n\
         T            F            fails\n\
         F            T            holds\n\
         F            F            holds\n```"
    );
    assert_eq!(hover("ta|ste").matches("fails").count(), 1);
    assert_eq!(hover("for|all"), "");
}

#[test]
fn definitions_are_found_through_imports() {
    let text = "import \"base.thy\", ordinality\nr: likes(a, b) -> G(a, b)\nlikes is serial\n";
    let base = "import \"deep.thy\"\n";
    let deep = "# é\nrelation likes/2\n";
    let mut editor = Editor::start();
    editor.write("base.thy", base);
    editor.write("deep.thy", deep);
    editor.open("a.thy", text);

    for (place, file, name) in [
        ("r: |likes", "deep.thy", "likes"),
        ("|G(a", "cache/theories/ordinality.thy", "G"),
        ("se|rial", "cache/theories/patterns.thy", "serial"),
        ("ba|se.thy", "base.thy", ""),
    ] {
        let found = editor
            .ask("definition", "a.thy", position(text, place), "")
            .unwrap();
        assert!(found["uri"].as_str().unwrap().ends_with(file), "{found}");
        let target = std::fs::read_to_string(editor.folder.path().join(file)).unwrap();
        assert_eq!(covered(&target, &found["range"]), name);
    }
}

#[test]
fn an_unsaved_edit_of_an_imported_file_reaches_its_importer() {
    let text = "import \"base.thy\"\nr: likes(a, b)\n";
    let mut editor = Editor::start();
    editor.open("base.thy", "relation likes/2\n");
    editor.open("a.thy", text);
    editor.diagnostics("a.thy");

    let has_error = |published: &Value| published["diagnostics"][0]["severity"] == 1;
    editor.change("base.thy", "relation loves/2\n");
    assert_eq!(
        marked(text, &editor.diagnostics_when("a.thy", has_error)),
        [("likes", 1)]
    );
    editor.change("base.thy", "relation likes/2\nbad: likes(a)\n");
    assert_eq!(
        marked(text, &editor.diagnostics_when("a.thy", has_error)),
        [("\"base.thy\"", 1)]
    );
}

#[test]
fn a_rename_follows_patterns_tests_and_imports() {
    let user = "import \"films.thy\"\npattern own(knows): knows(a, a)\nmore: knows(a, a)\n";
    let mut editor = Editor::start();
    editor.open("films.thy", FILMS);
    editor.open("user.thy", user);
    let [films_uri, user_uri] = ["films.thy", "user.thy"].map(|name| editor.uri(name));
    let mut rename = |place, name| editor.ask("rename", "films.thy", position(FILMS, place), name);

    let edits = &rename("|knows is", "meets").unwrap()["changes"];
    assert_eq!(
        edited(FILMS, &edits[&films_uri]),
        FILMS.replace("knows", "meets")
    );
    assert_eq!(
        edited(user, &edits[&user_uri]),
        user.replace("more: knows", "more: meets")
    );

    for (place, old, new, written) in [
        ("a: |Person", "Person", "Human being", "\"Human being\""),
        ("is |mutual", "mutual", "both", "both"),
        ("-> |R(", "R", "Q", "Q"),
    ] {
        let edits = &rename(place, new).unwrap()["changes"][&films_uri];
        assert_eq!(edited(FILMS, edits), FILMS.replace(old, written));
    }

    assert!(rename("|knows is", "likes").unwrap_err().contains("in use"));
    assert!(
        rename("|transitive", "chained")
            .unwrap_err()
            .contains("shipped")
    );
    assert!(
        rename("|taste", "knows_mutual")
            .unwrap_err()
            .contains("in use")
    );
    assert!(
        rename("|taste", "knows_transitive")
            .unwrap_err()
            .contains("would break")
    );
}

#[test]
fn saving_runs_the_tests_and_lint_and_an_edit_drops_their_findings() {
    let text = "relation R/2, dead/1\nR is asymmetric\nloop: !R(a, a)\nnever: dead(x) -> R(x, x)\n\
        test good: allows { R(a, b) }\ntest bad: allows { R(a, a) }\n";
    let mut editor = Editor::start();
    editor.open("a.thy", "");
    editor.change("a.thy", text);
    assert!(editor.diagnostics("a.thy").is_empty());

    editor.save("a.thy");
    let found =
        editor.diagnostics_when("a.thy", |published| published["diagnostics"][2].is_object());
    assert_eq!(
        marked(text, &found),
        [("good", 4), ("bad", 1), ("loop", 4), ("dead", 2)]
    );

    // Whatever this run has found when the edit comes is about a text that is gone.
    editor.save("a.thy");
    editor.change("a.thy", "R is symmetric\n");
    editor.save("a.thy");
    editor.diagnostics("a.thy");
    assert!(editor.diagnostics("a.thy").is_empty());
}

#[test]
fn it_lives_through_every_keystroke() {
    let mut editor = Editor::start();
    editor.open("a.thy", "");
    let shipped =
        ["sudoku", "causal_graph"].map(|name| ShippedTheory::named(name).unwrap().source());
    let odd = "\u{feff}s: \"e\u{301}\\\"😀\"(x) ∧ ∀y. a(x) ≤ 1e3\rgroup { } ) import \"a.thy\"";

    for (whole, step) in [(FILMS, 1), (odd, 1), (shipped[0], 7), (shipped[1], 7)] {
        for (end, c) in whole.char_indices().step_by(step) {
            let line = whole[..end].matches('\n').count();
            let without_one = [&whole[..end], &whole[end + c.len_utf8()..]].concat();
            for text in [&whole[..end], &without_one] {
                editor.change("a.thy", text);
                let at = json!({"line": line, "character": end % 60});
                for method in ["completion", "hover", "definition", "codeAction"] {
                    editor.ask(method, "a.thy", at.clone(), "").unwrap();
                }
                _ = editor.ask("rename", "a.thy", at, "other");
            }
        }
    }

    assert!(
        editor
            .request("textDocument/hover", json!({"position": 3}))
            .is_err()
    );
    assert!(
        editor
            .request("textDocument/formatting", json!({}))
            .is_err()
    );
    assert_eq!(editor.quit(), Some(0));
}

#[test]
fn a_rename_captures_nothing_and_reaches_all_that_share_a_file() {
    let shared = "pattern sub(R): R(x) -> good(x)\np is sub\n";
    let user = "import \"shared.thy\"\nrelation p/1, good/1\n";
    let mut editor = Editor::start();
    editor.write("shared.thy", shared);
    editor.open("a.thy", user);
    editor.open("b.thy", user);
    let mut rename = |name| editor.ask("rename", "a.thy", position(user, "|good"), name);

    assert!(rename("R").unwrap_err().contains("confused"));
    assert_eq!(
        rename("fine").unwrap()["changes"]
            .as_object()
            .unwrap()
            .len(),
        3
    );
}
