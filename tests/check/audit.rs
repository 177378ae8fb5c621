//! `audit`, against its definitions written out plainly.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Desk, noise, root};

/// A question, the two answers, and +1, 0 or −1 for the first.
type Vote = (usize, usize, usize, i32);

fn random_votes(seed: usize, (questions, answers, count): (usize, usize, usize)) -> Vec<Vote> {
    let pick = |vote: usize, field: usize, among: usize| {
        (noise(&[seed, vote, field]) * among as f64) as usize
    };
    let vote = |n: usize| {
        let first = pick(n, 1, answers);
        (
            pick(n, 0, questions),
            first,
            (first + 1 + pick(n, 2, answers - 1)) % answers,
            [1, 1, 0, -1, -1][pick(n, 3, 5)],
        )
    };
    (0..count).map(vote).collect()
}

fn csv(votes: &[Vote]) -> String {
    let row = |&(q, a, b, v): &Vote| {
        format!(
            "q{q},m{a},m{b},{}\n",
            ["lose", "tie", "win"][(v + 1) as usize]
        )
    };
    "question,left,right,winner\n".to_owned() + &votes.iter().map(row).collect::<String>()
}

fn audit(text: &str) -> Value {
    Desk::with(&[("log", text)])
        .run(&["audit", "log", "--json"])
        .json()["judges"][0]
        .take()
}

fn counts(judge: &Value) -> [[u64; 2]; 3] {
    ["first_wins", "swaps", "cycles"]
        .map(|rate| ["count", "of"].map(|key| judge[rate][key].as_u64().unwrap()))
}

fn plain_counts(votes: &[Vote], questions: usize, answers: usize) -> [[u64; 2]; 3] {
    let mean = |q: usize, a: usize, b: usize| {
        let own: Vec<i32> = votes
            .iter()
            .filter(|vote| (vote.0, vote.1, vote.2) == (q, a, b))
            .map(|vote| vote.3)
            .collect();
        (!own.is_empty()).then(|| f64::from(own.iter().sum::<i32>()) / own.len() as f64)
    };
    let mut found = [[0; 2]; 3];
    let mut add = |rate: usize, counts: bool| {
        found[rate] = [found[rate][0] + u64::from(counts), found[rate][1] + 1]
    };
    votes
        .iter()
        .filter(|vote| vote.3 != 0)
        .for_each(|vote| add(0, vote.3 > 0));
    for (q, a, b) in
        (0..questions).flat_map(|q| (0..answers).flat_map(move |a| (0..a).map(move |b| (q, a, b))))
    {
        if let Some((one, other)) = mean(q, a, b).zip(mean(q, b, a)) {
            add(1, one.partial_cmp(&0.0) != 0f64.partial_cmp(&other));
        }
        let judged = |a, b| mean(q, a, b).or(mean(q, b, a)).is_some();
        let beats = |a, b| mean(q, a, b).unwrap_or(0.0) - mean(q, b, a).unwrap_or(0.0) > 1e-12;
        for c in (0..b).filter(|&c| judged(a, b) && judged(b, c) && judged(a, c)) {
            add(
                2,
                beats(a, b) && beats(b, c) && beats(c, a)
                    || beats(b, a) && beats(c, b) && beats(a, c),
            );
        }
    }
    found
}

#[test]
fn random_logs_have_the_counts_scores_and_order_of_the_definitions() {
    for (seed, shape @ (questions, answers, _)) in [
        (1, 6, 90),
        (4, 5, 120),
        (30, 4, 200),
        (3, 6, 600),
        (2, 3, 40),
    ]
    .into_iter()
    .enumerate()
    {
        let votes = random_votes(seed, shape);
        let desk = Desk::with(&[("my log", &csv(&votes))]);
        let judge = desk.run(&["audit", "my log", "--json"]).json()["judges"][0].take();
        assert_eq!(
            counts(&judge),
            plain_counts(&votes, questions, answers),
            "{shape:?}"
        );

        assert_eq!(
            judge["commands"]["cycles"],
            "congruo check judging 'my log' --votes --only cycles"
        );
        let checked = desk
            .run(&["check", "judging", "my log", "--votes", "--json"])
            .json();
        let of_rule = |rule: usize| {
            ["violations", "groundings"]
                .map(|key| checked["sentences"][rule][key].as_u64().unwrap())
        };
        assert_eq!([0, 1, 4].map(of_rule), counts(&judge));
        assert_eq!(
            [2, 3].map(|rule| of_rule(rule)[0]),
            ["first", "second"].map(|way| judge["directions"][way]["count"].as_u64().unwrap())
        );

        // At the maximum of the likelihood, each answer has just the wins that its score predicts.
        let ranking = judge["ranking"].as_array().unwrap();
        let scores: BTreeMap<&str, f64> = ranking
            .iter()
            .map(|own| {
                (
                    own["name"].as_str().unwrap(),
                    own["score"].as_f64().unwrap(),
                )
            })
            .collect();
        let (scores, mut surplus) = (Vec::from_iter(scores.into_values()), vec![0.0; answers]);
        for &(_, a, b, v) in &votes {
            let gap = f64::from(v + 1) / 2.0 - 1.0 / (1.0 + (scores[b] - scores[a]).exp());
            (surplus[a], surplus[b]) = (surplus[a] + gap, surplus[b] - gap);
        }
        assert!(
            surplus
                .iter()
                .chain([&scores.iter().sum()])
                .all(|gap: &f64| gap.abs() < 1e-7),
            "{surplus:?}"
        );

        // Every way to give the answers distinct ranks.
        let ranks = (0..answers.pow(answers as u32)).map(|code| {
            Vec::from_iter((0..answers).map(|a| code / answers.pow(a as u32) % answers))
        });
        let orders = ranks.filter(|ranks| (0..answers).all(|rank| ranks.contains(&rank)));
        let fewest = orders
            .map(|ranks| {
                votes
                    .iter()
                    .filter(|&&(_, a, b, v)| v != 0 && (v > 0) != (ranks[a] < ranks[b]))
                    .count()
            })
            .min();
        assert_eq!(
            json!([
                judge["order"]["overturned"]["count"],
                judge["order"]["optimal"]
            ]),
            json!([fewest, true])
        );
    }
}

#[test]
fn each_tool_s_log_gives_the_same_audit() {
    let votes: Vec<Vote> = random_votes(9, (5, 4, 40))
        .into_iter()
        .flat_map(|(q, a, b, v)| [(q, a, b, v), (q, b, a, (v + a as i32 + 1) % 3 - 1)])
        .collect();
    let clean = audit(&csv(&votes));
    let word = |v: i32, words: [&'static str; 3]| words[(1 - v) as usize];
    let lines = |record: &dyn Fn(&Vote) -> Value| {
        votes
            .iter()
            .map(|vote| record(vote).to_string())
            .collect::<Vec<_>>()
    };
    let table = |header: &str, verdict: &dyn Fn(&Vote) -> String| {
        votes.iter().fold(format!("{header}\n"), |text, vote| {
            format!(
                "{text}{},m{},m{},{}\n",
                vote.0,
                vote.1,
                vote.2,
                verdict(vote)
            )
        })
    };
    let arena = lines(&|&(q, a, b, v)| {
        json!({"question_id": q, "model_a": format!("m{a}"), "model_b": format!("m{b}"), "winner": word(v, ["model_a", "tie (bothbad)", "model_b"]),
            "judge": format!("arena_user_{a}"), "conversation_a": [{"role": "user"}], "tag": {"score": 1, "label": {"score": 2}}, "turn": 1})
    });
    let both_orders = votes.chunks(2).map(|two| {
        let (q, a, b, v) = two[0];
        json!({"question_id": q, "model_1": format!("m{a}"), "model_2": format!("m{b}"), "judge": ["gpt-4", format!("pair-{q}")], "turn": 1,
            "g1_winner": word(v, ["model_1", "tie", "model_2"]), "g2_winner": word(two[1].3, ["model_2", "tie", "model_1"])})
        .to_string()
    });
    let alpaca = lines(&|&(q, a, b, v)| {
        let preference = [
            1.0 + a as f64 / 10.0,
            [1.5, 0.0][b % 2],
            2.0 - b as f64 / 10.0,
        ][(1 - v) as usize];
        json!({"instruction": format!("Say {q}"), "generator_1": format!("m{a}"), "generator_2": format!("m{b}"), "annotator": "gpt4", "preference": preference})
    });
    for log in [
        arena.join("\n"),
        both_orders.collect::<Vec<_>>().join("\n"),
        format!("[{}]", alpaca.join(",\n")),
        table("question_id,first,second,score", &|vote| {
            word(vote.3, ["1", "3", "2"]).into()
        }),
        table("Votes\n\nQuestion,Left,Right,Winner", &|vote| {
            word(vote.3, ["LEFT", "Tie", "right"]).into()
        }),
        table("qid,a,b,winner", &|&(_, a, b, v)| {
            [format!("m{a}"), "draw".into(), format!("m{b}")][(1 - v) as usize].clone()
        }),
        table("prompt,left,right,result", &|vote| vote.3.to_string()),
        table(
            "prompt,model_a,model_b,winner_model_a,winner_model_b,winner_tie",
            &|vote| word(vote.3, ["1,0,0", "0,0,1", "0,1,0"]).into(),
        ),
    ] {
        let found = audit(&log);
        assert!(
            ["verdicts", "first_wins", "swaps", "cycles", "ranking"]
                .iter()
                .all(|key| found[key] == clean[key]),
            "{log}"
        );
    }
}

#[test]
fn small_cases_say_what_is_so() {
    assert_eq!(
        counts(&audit("x,y,win\ny,z,win\nz,x,win\n")),
        [[3, 3], [0, 0], [1, 1]]
    );
    // An even split in both orders is doubt.
    assert_eq!(
        counts(&audit("x,y,win\nx,y,lose\ny,x,win\ny,x,lose\n"))[1],
        [0, 1]
    );
    let square = audit("w,x,win\nx,y,win\ny,z,win\nz,w,win\nv,w,lose\nv,w,error\nw,v,\n");
    assert_eq!(
        json!([
            square["circles"]["longer"],
            square["circles"]["worst"][0]["cycle"]
        ]),
        json!([1, ["w", "x", "y", "z"]])
    );
    assert_eq!(
        json!([square["failed"], square["verdicts"], square["inconsistent"]]),
        json!([2, 5, 4])
    );
    let turns = audit("question_id,turn,left,right,winner\n1,1,x,y,left\n1,2,y,x,left\n");
    assert_eq!(
        json!([turns["questions"], turns["swaps"]["of"]]),
        json!([2, 0])
    );

    let broken = audit(
        "top,a,win\na,b,win\na,b,lose\na,b,win\nb,low,win\np,q,tie\ntop,far,win\nfar,low,win\n",
    );
    let places = broken["ranking"].as_array().unwrap().iter().map(|own| {
        format!(
            "{} {} {:.7}",
            own["name"].as_str().unwrap(),
            own["piece"],
            own["score"].to_string()
        )
    });
    let expected = [
        "top 0 \"inf\"",
        "a 0 0.34657",
        "b 0 -0.3465",
        "far 0 null",
        "low 0 \"-inf\"",
        "p 1 0.0",
        "q 1 0.0",
    ];
    assert_eq!(places.collect::<Vec<_>>(), expected);
    let warnings = broken["warnings"].to_string();
    assert!(
        warnings.contains("2 pieces") && warnings.contains("`top` is unbeaten"),
        "{warnings}"
    );
    assert_eq!(
        json!([broken["next"][0]["first"], broken["next"][0]["second"]]),
        json!(["p", "top"])
    );
}

#[test]
fn a_long_lopsided_chain_is_fitted() {
    let link = |n: usize| {
        format!("m{n},m{},win\n", n + 1).repeat(200) + &format!("m{n},m{},lose\n", n + 1)
    };
    let judge = audit(&(0..60).map(link).collect::<String>());
    assert!((judge["ranking"][0]["score"].as_f64().unwrap() - 30.0 * 200f64.ln()).abs() < 1e-6);
}

#[test]
fn a_log_that_is_unclear_is_refused() {
    for (text, parts) in [
        (
            "left,right,winner\nx,y,1\ny,x,0\n",
            &["line 3", "`0`", "--map"][..],
        ),
        (
            "left,right,winner\nx,y,win\ny,x,wni\n",
            &["line 3", "`wni`"],
        ),
        ("one,two,winner\nx,y,win\n", &["two answers", "--args"]),
        ("left,right,winner\nx,,win\n", &["line 2", "empty"]),
        ("left,right,winner\nx,y,error\n", &["no verdict"]),
    ] {
        Desk::with(&[("log", text)])
            .run(&["audit", "log"])
            .refused(parts);
    }
    let desk = Desk::with(&[("log", "one,two,who\nx,y,1\ny,x,0\n")]);
    let told = desk
        .run(&[
            "audit",
            "log",
            "--args",
            "one,two",
            "--outcome",
            "who",
            "--map",
            "1=win,0=lose",
            "--json",
        ])
        .json();
    assert_eq!(counts(&told["judges"][0])[1], [0, 1]);
}

#[test]
fn limits_gate_an_audit_and_need_evidence() {
    let desk = Desk::with(&[
        ("a.csv", "x,y,win\ny,x,win\nx,z,win\nz,x,lose\nz,x,error\n"),
        ("b.csv", "x,y,win\nx,z,lose\n"),
    ]);
    let run = |flags: &str| {
        desk.run(
            &["audit"]
                .into_iter()
                .chain(flags.split(' '))
                .collect::<Vec<_>>(),
        )
    };
    for (limit, kept, passed) in [
        ("max-swaps", "0.5", "49%"),
        ("max-broken", "0.5", "0.4"),
        ("max-violations", "1", "0"),
        ("max-bias", "0.25", "0.24"),
        ("min-coverage", "0.8", "0.81"),
    ] {
        assert_eq!(
            [kept, passed].map(|value| run(&format!("a.csv --{limit} {value}")).status),
            [0, 1],
            "{limit}"
        );
    }
    run("a.csv --max-cycles 0.5").refused(&["no evidence"]);
    run("a.csv b.csv --max-broken 1").refused(&["b: no pair"]);
    let agreement = run("a.csv b.csv --json").json()["agreement"][0].take();
    assert_eq!(
        json!([
            agreement["judges"],
            agreement["pairs"]["of"],
            agreement["without_ties"]["of"]
        ]),
        json!([["a", "b"], 2, 1])
    );
}

#[test]
fn arena_hard_has_the_baseline_first_and_then_second() {
    let rows = [
        json!({"uid": "q1", "judge": "j", "model": "new", "baseline": "base", "games": [{"score": "A>B"}, {"score": "A>>B"}]}),
        json!({"uid": "q2", "judge": "j", "model": "new", "baseline": "base", "games": [{"score": "B>A"}, {"score": "A>B"}]}),
        json!({"uid": "q3", "judge": "j", "model": "new", "baseline": "base", "games": [null, {"score": null}]}),
    ];
    let lines = rows.each_ref().map(Value::to_string).join("\n");
    for log in [lines.clone(), format!("{:#}", json!(rows))] {
        let judge = audit(&log);
        assert_eq!(counts(&judge), [[3, 4], [1, 2], [0, 0]]);
        assert_eq!(
            json!([judge["ranking"][0]["name"], judge["failed"]]),
            json!(["new", 2])
        );
    }
    Desk::with(&[("log", &format!("{lines}\n{{\"games\": ["))])
        .run(&["audit", "log"])
        .refused(&["line 4"]);
}

#[test]
fn gold_labels_are_not_audited_in_silence() {
    let judge_bench = ["A>B", "B>A"].map(|label| {
        let judgments = json!([{"decision": "A>B"}, {"decision": "A>B"}]);
        json!({"question": label, "response_A": "x", "response_B": "y", "label": label, "judgments": judgments})
            .to_string()
    });
    let desk = Desk::with(&[
        ("bench.jsonl", &judge_bench.join("\n")),
        (
            "both.csv",
            "left,right,label,prediction\nx,y,left,left\ny,x,right,left\n",
        ),
        ("label.csv", "left,right,label\nx,y,left\ny,x,right\n"),
    ]);

    // The judge always picks the first, whatever the label.
    assert_eq!(
        counts(&desk.run(&["audit", "bench.jsonl", "--json"]).json()["judges"][0]),
        [[4, 4], [2, 2], [0, 0]]
    );
    assert_eq!(
        desk.run(&[
            "audit",
            "bench.jsonl",
            "--args",
            "response_A,response_B",
            "--max-bias",
            "0.1"
        ])
        .status,
        1
    );

    desk.run(&["audit", "both.csv"])
        .refused(&["`label`", "`prediction`", "--outcome"]);
    assert_eq!(
        desk.run(&[
            "audit",
            "both.csv",
            "--outcome",
            "prediction",
            "--max-swaps",
            "0"
        ])
        .status,
        1
    );
    assert!(
        desk.run(&["audit", "label.csv"])
            .stderr
            .contains("took `label` for the judge's verdicts")
    );
}

#[test]
fn a_verdict_that_may_be_a_name_or_a_position_is_not_guessed() {
    for (first, second) in [("A", "B"), ("1", "2"), ("model_a", "model_b")] {
        let log =
            format!("left,right,winner\n{first},{second},{first}\n{second},{first},{first}\n");
        let desk = Desk::with(&[("log", &log)]);
        let [as_position, as_name] = ["win", "name"].map(|meaning| format!("{first}={meaning}"));

        desk.run(&["audit", "log", "--max-swaps", "0"]).refused(&[
            "line 3",
            &as_position,
            &as_name,
        ]);
        let status = |map: &String| {
            desk.run(&["audit", "log", "--max-swaps", "0", "--map", map])
                .status
        };
        assert_eq!([&as_position, &as_name].map(status), [1, 0]);
    }

    // A winner that is no position, or a position that is no answer of its row, settles it.
    assert_eq!(
        counts(&audit("left,right,winner\nA,B,A\nB,A,A\nA,D,D\n"))[1],
        [0, 1]
    );
    assert_eq!(
        counts(&audit("left,right,winner\nA,B,A\nB,A,A\nB,D,A\n"))[1],
        [1, 1]
    );
}

#[test]
fn position_bias_needs_a_known_order_that_varied() {
    let rows = |row: &dyn Fn(usize) -> String| {
        (0..60)
            .map(|n| format!("{n},{}\n", row(n)))
            .collect::<String>()
    };
    let header = "question,model_a,model_b,winner\n";
    let baseline_first = header.to_owned() + &rows(&|n| format!("base,m{},model_a", n % 3));
    let alphabetical = header.to_owned() + &rows(&|n| format!("m{n},m{},model_a", n + 1));
    let shuffled_unseen = "instruction,generator_1,generator_2,preference\n".to_owned()
        + &rows(&|n| ["x,y,1", "y,x,1"][n % 2].to_owned());

    for log in [baseline_first, alphabetical, shuffled_unseen] {
        let judge = audit(&log);
        assert_eq!(
            json!([judge["first_wins"]["count"], judge["position_bias"]["of"]]),
            json!([60, 0])
        );

        let desk = Desk::with(&[("a", &log), ("b", &log)]);
        let shown = desk.run(&["audit", "a", "b"]).stdout;
        assert!(
            shown.contains("position bias in 0") && !shown.contains("favours"),
            "{shown}"
        );
        desk.run(&["audit", "a", "--max-bias", "0.5"])
            .refused(&["no evidence"]);
    }
}

#[test]
fn an_answer_that_is_mostly_first_neither_makes_nor_hides_a_bias() {
    // The baseline is first in 200 rows of 250.
    let gate = |first_wins: &dyn Fn(usize) -> bool| {
        let vote = |n: usize| {
            (
                n,
                usize::from(n >= 200),
                usize::from(n < 200),
                if first_wins(n) { 1 } else { -1 },
            )
        };
        let log = csv(&(0..250).map(vote).collect::<Vec<_>>());
        let status = Desk::with(&[("log", &log)])
            .run(&["audit", "log", "--max-bias", "0.05"])
            .status;
        let bias = audit(&log)["position_bias"].take();
        json!([bias["count"], bias["of"], status])
    };
    assert_eq!(gate(&|n| (n % 10 > 0) == (n < 200)), json!([50, 100, 0]));
    assert_eq!(gate(&|n| n % 10 < 4 || n >= 200), json!([70, 100, 1]));
}

#[test]
fn a_shuffled_log_shows_its_bias_though_few_pairs_repeat() {
    let votes: Vec<Vote> = random_votes(1, (50, 100, 500))
        .into_iter()
        .map(|(q, a, b, _)| (q, a, b, 1))
        .collect();
    let judge = audit(&csv(&votes));
    assert_eq!(
        json!([
            judge["position_bias"]["count"],
            judge["position_bias"]["of"]
        ]),
        json!([500, 500])
    );
}

#[test]
fn no_single_move_improves_an_order_that_was_searched_for() {
    let votes = random_votes(2, (1, 40, 300));
    let found = audit(&csv(&votes))["order"].take();
    let number = |name: &Value| name.as_str().unwrap()[1..].parse::<usize>().unwrap();
    let order: Vec<usize> = found["answers"]
        .as_array()
        .unwrap()
        .iter()
        .map(number)
        .collect();
    let overturned = |order: &[usize]| {
        let place = |answer| order.iter().position(|&own| own == answer);
        votes
            .iter()
            .filter(|&&(_, a, b, v)| v != 0 && (v > 0) != (place(a) < place(b)))
            .count()
    };

    let fewest = overturned(&order);
    assert_eq!(
        json!([found["overturned"]["count"], found["optimal"]]),
        json!([fewest, false])
    );
    for (from, to) in (0..40).flat_map(|from| (0..40).map(move |to| (from, to))) {
        let mut moved = order.clone();
        let answer = moved.remove(from);
        moved.insert(to, answer);
        assert!(overturned(&moved) >= fewest);
    }
}

#[test]
fn the_published_verdicts_are_the_same_at_any_number_of_threads() {
    let log = root().join("../shared/data/judges/judgments.csv");
    if !log.exists() && std::env::var_os("CI").is_none() {
        return eprintln!("skipped: {} is missing", log.display());
    }
    let run = |threads| {
        Desk::with(&[]).run(&[
            "audit",
            log.to_str().unwrap(),
            "--bootstrap",
            "100",
            "--json",
            "--threads",
            threads,
        ])
    };
    let (one, three) = (run("1"), run("3"));
    assert_eq!(one.stdout, three.stdout);
    let gpt4 = one.json()["judges"]
        .as_array()
        .unwrap()
        .iter()
        .find(|judge| judge["name"] == "gpt4")
        .unwrap()
        .clone();
    // Each pair that the first answer wins both times is two of the 226 groundings of the data's
    // own description.
    assert_eq!(
        json!([
            gpt4["verdicts"],
            gpt4["swaps"]["of"],
            gpt4["directions"]["first"]["count"]
        ]),
        json!([1600, 800, 113])
    );
}
