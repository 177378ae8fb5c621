//! Every kind of repair gives back a table of the shape that it was given.

use super::Desk;

const FILES: [(&str, &str); 2] = [
    ("pets.thy", "kind: dog(x) -> animal(x)"),
    (
        "pets.csv",
        "id,note,animal,dog\nrex,\"good, loud\",0.2,0.8\nbob,=1+1,0.9,0.1\nodd,,0,1\n",
    ),
];

#[test]
fn columns_and_their_order_are_kept() {
    let desk = Desk::with(&FILES);
    for (flags, rex) in [
        (&["--soft", "--out"][..], 0.5),
        (&["--conditioned"], 0.2 / 0.36),
    ] {
        let done = desk.run(
            &[
                &["repair", "pets.thy", "pets.csv", "--json"],
                flags,
                &["out.csv"],
            ]
            .concat(),
        );
        assert_eq!(
            (done.status, &done.json()["impossible"][0]),
            (1, &"odd".into())
        );
        let text = desk.read("out.csv");
        let lines: Vec<&str> = text.lines().collect();
        let animal: f64 = lines[1]
            .strip_prefix("rex,\"good, loud\",")
            .unwrap()
            .split(',')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        assert!(
            lines[0] == "id,note,animal,dog"
                && lines[3] == "odd,,0,1"
                && (animal - rex).abs() < 1e-9,
            "{text}"
        );
    }
}

#[test]
fn what_is_written_reads_back() {
    let desk = Desk::with(&FILES);
    for (out, shape) in [
        ("w.csv", &[][..]),
        ("l.csv", &["--long"]),
        ("w.parquet", &[]),
        ("l.parquet", &["--long"]),
    ] {
        assert_eq!(
            desk.run(&[&["repair", "pets.thy", "pets.csv", "--out", out], shape].concat())
                .status,
            0
        );
        assert_eq!(
            desk.run(&["check", "pets.thy", out, "--json"]).json()["loss"],
            0.0,
            "{out}"
        );
        assert_eq!(
            desk.run(&[
                "repair",
                "pets.thy",
                out,
                "--soft",
                "--out",
                "again.parquet",
                "--json"
            ])
            .json()["moved"],
            0
        );
    }
}
