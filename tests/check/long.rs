//! A table with a row for each atom: how it comes back from a repair, and what is said of it.

use super::Desk;

const TAGS: &str = "sort Position = 0.., Tag = {O, B, I}
    relation tag(Position, Tag)
    exclusive t in tag(i, t)
    inside: tag(i, I) -> tag(i - 1, B) | tag(i - 1, I)";
const TAGGED: &str = "line,word,at,label,p
b,Oslo,0,I,0.6\nb,Oslo,0,O,0.1\nb,Oslo,0,B,0.3
a,in,0,O,1\na,in,0,B,0\na,in,0,I,0
a,Rome,1,B,1\na,Rome,1,O,0\na,Rome,1,I,0\n";

#[test]
fn each_part_goes_back_to_its_own_rows() {
    let desk = Desk::with(&[("tags.thy", TAGS), ("tags.csv", TAGGED)]);
    let read = ["repair", "tags.thy", "tags.csv", "--args", "at,label"];
    let done = desk.run(&[&read[..], &["--by", "line", "--out", "out.csv"]].concat());
    assert!(
        done.stdout.starts_with("Changed 1 answer in 2 parts"),
        "{}",
        done.stderr
    );
    let expected = TAGGED
        .replace("0.6", "0")
        .replace("0.1", "0")
        .replace("0.3", "1");
    assert_eq!(desk.read("out.csv"), expected);

    let done = desk.run(&[&read[..], &["--where", "line=b", "--out", "b.csv"]].concat());
    let rows = Vec::from_iter(done.stdout.lines().filter(|line| line.starts_with("tag(")));
    assert_eq!(rows, ["tag(0, I)  B     0.600"]);
}

#[test]
fn sequences_in_one_structure_are_told_to_split() {
    let joined = "sort Line, Position = 0.., Tag relation tag(Line, Position, Tag)\n r: tag(s, i, t) -> tag(s, i + 1, t)";
    let desk = Desk::with(&[("tags.thy", joined), ("tags.csv", TAGGED)]);
    let done = desk.run(&["check", "tags.thy", "tags.csv", "--args", "line,at,label"]);
    done.refused(&["tag(b, 1, ", "--by", "lengths="]);
    assert!(!done.stderr.contains("skip"));
}

#[test]
fn new_atoms_follow_the_rows_and_logits_become_probabilities() {
    let desk = Desk::with(&[(
        "in.csv",
        "note,relation,arg1,arg2,logit\n=x,in,b,c,9\nsure,in,a,b,9\nother,near,a,c,0\n",
    )]);
    let run = [
        "repair",
        "in is transitive",
        "in.csv",
        "--args",
        "arg1,arg2",
        "--missing",
        "0.1",
    ];
    assert_eq!(
        desk.run(&[&run[..], &["--out", "out.csv"]].concat()).status,
        0
    );
    assert_eq!(
        desk.read("out.csv"),
        "note,relation,arg1,arg2,p\n'=x,in,b,c,1\nsure,in,a,b,1\nother,near,a,c,0.5\n,in,a,c,1\n"
    );

    desk.run(&[&run[..], &["--long", "--out", "plain.csv"]].concat());
    assert!(desk.read("plain.csv").starts_with("relation,arg1,arg2,p\n"));
}

#[test]
fn a_parent_rises_to_its_children_even_if_it_is_unlisted() {
    let desk = Desk::with(&[
        (
            "tree.thy",
            "pets: dog(x) | cat(x) -> pet(x)\nanimals: pet(x) -> animal(x)",
        ),
        (
            "p.csv",
            "relation,arg1,p\ndog,rex,0.7\ncat,rex,0.2\nanimal,rex,0.1\ncat,tom,0.4\npet,tom,0.9\n",
        ),
        (
            "in.csv",
            "relation,arg1,arg2,p\nin,a,b,0.9\nin,b,c,0.6\nin,c,d,0.8\n",
        ),
    ]);
    let raise = |theory: &str, data: &str| {
        let flags = ["--missing", "0", "--soft", "--upward", "--out", "out.csv"];
        desk.run(&[&["repair", theory, data][..], &flags].concat())
    };
    let positive = || {
        let text = desk.read("out.csv");
        let rows = text.lines().skip(1).filter(|row| !row.ends_with(",0"));
        rows.collect::<Vec<_>>().join(" ")
    };

    assert!(
        raise("tree.thy", "p.csv")
            .stdout
            .starts_with("Raised 3 beliefs.")
    );
    assert_eq!(
        positive(),
        "dog,rex,0.7 cat,rex,0.2 animal,rex,0.7 cat,tom,0.4 pet,tom,0.9 pet,rex,0.7 animal,tom,0.9"
    );
    raise("in is transitive", "in.csv");
    assert!(positive().ends_with("in,c,d,0.8 in,a,c,0.6 in,a,d,0.6 in,b,d,0.6"));
    raise("short: in(a, b) -> !in(b, c)", "in.csv").refused(&["short", "--only"]);
}

#[test]
fn inverted_pairs_are_listed_by_how_far_they_are_off() {
    let desk = Desk::with(&[
        (
            "rule.thy",
            "relation risky/1 number age/1\nup: age(a) < age(b) & risky(a) -> risky(b)",
        ),
        (
            "people.csv",
            "id,age,risky\nal,20,0.21\nbo,30,0.01\ncy,40,0.16\ndi,50,0.45\ned,60,0.46\n",
        ),
    ]);
    let found = desk
        .run(&["check", "rule.thy", "people.csv", "--json"])
        .json();
    let worst = found["sentences"][0]["most_incoherent"].as_array().unwrap();
    assert_eq!(worst.len(), 2);
    for (own, (b, off_by)) in worst.iter().zip([("bo", 0.2), ("cy", 0.05)]) {
        assert_eq!(own["witness"]["bindings"]["b"], b);
        super::assert_close(own["off_by"].as_f64().unwrap(), off_by);
    }

    // The worst by its loss is only unsure.
    let text = desk
        .run(&["check", "rule.thy", "people.csv", "--worst", "1"])
        .stdout;
    assert!(
        text.contains("at a = di, b = ed") && text.contains("off by 0.2000 at a = al, b = bo"),
        "{text}"
    );
}
