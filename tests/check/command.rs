//! Flags, exit statuses, errors and pages.

use super::{Desk, TRANSITIVE, mnist};

const CYCLE: &str = "relation,a,b,p\nG,ann,bo,0.9\nG,bo,cy,0.9\nG,ann,cy,0.1\n";

#[test]
fn the_table_leads_with_the_loss_and_names_the_worst_grounding() {
    let out =
        Desk::with(&[("g.csv", CYCLE)]).run(&["check", TRANSITIVE, "g.csv", "--missing", "skip"]);
    let expected = "\
loss 1.306, proxy ε 0.7290
groundings: 1 scored, 26 skipped, 1 violated

             loss  proxy ε  violations  groundings  skipped  premises  broken  expected  \
                    unavoidable
transitive  1.306   0.7290           1           1       26         1    100%    0.7290       \
                    0.7000

worst of transitive: G(i,j) & G(j,k) -> G(i,k)
  p = 0.271 at i = ann, j = bo, k = cy
      G(ann, bo) 0.900   G(bo, cy) 0.900   G(ann, cy) 0.100
";
    assert_eq!(
        (out.status, out.stdout.as_str(), out.stderr.as_str()),
        (0, expected, "")
    );
}

#[test]
fn the_gate_sets_the_exit_status() {
    let (desk, data) = (Desk::with(&[]), mnist("nn.npz"));
    let status = |more: &[&str]| {
        desk.run(&[&["check", "ordinality", &data, "--logits"], more].concat())
            .status
    };
    assert_eq!(
        [
            status(&["--epsilon", "0.083"]),
            status(&["--epsilon", "0.082"]),
            status(&["--epsilon", "2"])
        ],
        [0, 1, 2]
    );
    assert_eq!(
        ["0.5", "0.01", "0.1"].map(|limit| status(&["--sample", "2000", "--epsilon", limit])),
        [0, 1, 3]
    );
}

#[test]
fn bad_input_is_refused_with_its_place_and_cure() {
    let desk = Desk::with(&[("g.csv", CYCLE), ("nan.csv", "relation,a,b,p\nG,a,a,nan\n")]);
    desk.run(&["check", "ordinality", &mnist("nn.npz")])
        .refused(&["nn.npz", "[0, 1]", "--logits"]);
    desk.run(&["check", TRANSITIVE, "g.csv"]).refused(&[
        "g.csv",
        "G(ann, ann) is missing",
        "--missing",
    ]);
    desk.run(&["check", TRANSITIVE, "nan.csv"])
        .refused(&["nan.csv"]);
    desk.run(&["check", TRANSITIVE, "absent.csv"])
        .refused(&["absent.csv"]);
    desk.run(&["check", TRANSITIVE, "g.csv", "--only", "transitiv"])
        .refused(&["transitive"]);
    desk.run(&[
        "check",
        TRANSITIVE,
        "g.csv",
        "--missing",
        "0",
        "--sample",
        "0",
    ])
    .refused(&["--sample"]);
    desk.run(&[
        "explain",
        TRANSITIVE,
        "g.csv",
        "--missing",
        "0",
        "--object",
        "anne",
    ])
    .refused(&["did you mean \"ann\""]);
    desk.run(&[
        "check",
        TRANSITIVE,
        "g.csv",
        "--missing",
        "0",
        "--html",
        "no/such/folder.html",
    ])
    .refused(&["no/such"]);
}

#[test]
fn too_much_work_is_refused_and_a_sample_offered() {
    let (desk, rule) = (
        Desk::with(&[]),
        "G(a,b) & G(b,c) & G(c,d) & G(d,e) & G(e,f) & G(f,g) -> G(a,g)",
    );
    let args = ["check", rule, &mnist("nn.npz"), "--logits", "--json"];
    desk.run(&args).refused(&["1.7e15 groundings", "--sample"]);
    let sampled = desk.run(&[&args[..], &["--sample", "3e3"]].concat()).json();
    assert_eq!(sampled["sentences"][0]["groundings"], 150u64.pow(7));
    assert!(sampled["loss_interval"][0].as_f64() < sampled["loss_interval"][1].as_f64());
}

#[test]
fn an_infinite_loss_is_put_down_to_the_model_or_to_the_theory() {
    let desk = Desk::with(&[("sure.csv", "relation,a,p\nA,x,0\nA,y,0.5\n")]);
    let model = desk.run(&["check", "A(x)", "sure.csv", "--json"]);
    assert!(
        model.json()["loss"] == "inf" && model.stderr.contains("clamp its beliefs"),
        "{}",
        model.stderr
    );
    assert!(
        desk.run(&["check", "A(x)", "sure.csv", "--json", "--clamp", "1e-7"])
            .json()["loss"]
            .is_f64()
    );
    assert!(
        desk.run(&["check", "A(x) & !A(x)", "sure.csv"])
            .stderr
            .contains("the theory is at fault")
    );
}

#[test]
fn shards_merge_into_the_same_bytes() {
    let (desk, data) = (Desk::with(&[]), mnist("nn.npz"));
    let args = ["check", "ordinality", &data, "--logits", "--baseline"];
    for (part, file) in [("1/3", "a"), ("2/3", "b"), ("3/3", "c")] {
        assert_eq!(
            desk.run(&[&args[..], &["--shard", part, "--report", file]].concat())
                .status,
            0
        );
    }
    assert_eq!(
        desk.run(&["merge", "c", "a", "b", "a", "--json"]).stdout,
        desk.run(&[&args[..], &["--json"]].concat()).stdout
    );
    desk.run(&["merge", "a", "c"]).refused(&["2/3 is missing"]);
    desk.run(&[
        "check",
        "ordinality",
        &mnist("dc.npz"),
        "--logits",
        "--baseline",
        "--shard",
        "2/3",
        "--report",
        "other",
    ]);
    desk.run(&["merge", "a", "other", "c"])
        .refused(&["different checks"]);
    let cut = Desk::with(&[("a", &desk.read("a")[..500])]);
    cut.run(&["merge", "a"])
        .refused(&["a: this is not a whole shard"]);
}

#[test]
fn compare_fails_on_what_got_worse() {
    let desk = Desk::with(&[
        ("old.csv", CYCLE),
        ("new.csv", &CYCLE.replace("0.1", "0.09")),
    ]);
    let run = |more: &[&str]| {
        desk.run(&[&["compare", TRANSITIVE, "--missing", "0", "--json"], more].concat())
    };
    let worse = run(&["old.csv", "new.csv"]);
    assert_eq!(
        (worse.status, &worse.json()["worse"][0]["sentence"]),
        (1, &"transitive".into())
    );
    assert_eq!(run(&["new.csv", "old.csv"]).json()["better"][0]["model"], 1);
    assert_eq!(
        [
            run(&["old.csv", "old.csv"]).status,
            run(&["old.csv", "new.csv", "--tolerance", "0.05"]).status
        ],
        [0, 0]
    );
    run(&["old.csv"]).refused(&["two models"]);
}

#[test]
fn users_text_stays_text() {
    let hostile = CYCLE
        .replace("ann", "<script>alert(1)</script>")
        .replace("bo", "\u{1b}[31m");
    let desk = Desk::with(&[("<b>.csv", &hostile), ("g.csv", CYCLE)]);
    for command in [
        &["check"][..],
        &["compare", "g.csv"],
        &["coherence", "g.csv"],
    ] {
        let out = desk.run(
            &[
                &[
                    command[0],
                    TRANSITIVE,
                    "<b>.csv",
                    "--missing",
                    "0",
                    "--html",
                    "page.html",
                ],
                &command[1..],
            ]
            .concat(),
        );
        let page = desk.read("page.html");
        assert!(
            page.contains("&lt;script&gt;")
                && !page.contains("<script")
                && !page.contains("<b>.csv")
        );
        assert!(!(page + &out.stdout + &out.stderr).contains('\u{1b}'));
    }
}

#[test]
fn the_truth_table_is_the_papers() {
    let desk = Desk::with(&[]);
    let table = desk
        .run(&[
            "table",
            "ordinality",
            "--only",
            "con_a",
            "--json",
            "--tensor",
            "t.npy",
            "--size",
            "3",
        ])
        .json();
    assert_eq!(
        table["sentences"][0]["valid"],
        serde_json::json!(["TFFTF", "TFFFF", "FTFFF", "FFTFT", "FFTFF"])
    );
    let tensor = std::fs::read(desk.0.path().join("t.npy")).unwrap();
    let (header, cells) = tensor.split_at(tensor.len() - 9 * 32 * 6);
    assert!(String::from_utf8_lossy(header).contains("(9, 32, 6"));
    assert_eq!(cells.chunks(6).filter(|row| row[5] == 1).count(), 9 * 5);
    let wide = (0..30)
        .map(|n| format!("A{n}(x)"))
        .collect::<Vec<_>>()
        .join(" | ");
    desk.run(&["table", &wide]).refused(&["`rule`", "24 atoms"]);
}

#[test]
fn theories_and_completions_are_printed() {
    let desk = Desk::with(&[]);
    assert!(desk.run(&["theories"]).stdout.contains("cyclic_order"));
    assert!(
        desk.run(&["theories", "ordinality"])
            .stdout
            .contains("group con_i_t")
    );
    desk.run(&["theories", "ordinalty"])
        .refused(&["`ordinality`"]);
    assert!(
        desk.run(&["completions", "bash"])
            .stdout
            .contains("--epsilon")
    );
}

#[test]
fn repair_does_not_replace_its_input() {
    let desk = Desk::with(&[("g.csv", CYCLE)]);
    desk.run(&[
        "repair",
        TRANSITIVE,
        "g.csv",
        "--missing",
        "0",
        "--out",
        "./g.csv",
    ])
    .refused(&["another file"]);
    assert_eq!(desk.read("g.csv"), CYCLE);
}

#[test]
fn a_command_that_does_not_train_needs_no_environment() {
    assert!(congruo::cli::environment(["congruo", "lint", "train"]).is_empty());
}
