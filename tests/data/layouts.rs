//! Triples, verdicts, labels and matrices.

use congruo::io::{self, Repeats};

use crate::{Case, atoms, list, pairs, table};

const GRAPH: &str = "relation isa/2  rule: isa(x, y) -> !isa(y, x)";
const JUDGE: &str = "sort Q, Answer  relation win(Q, Answer, Answer), tie(Q, Answer, Answer)  \
                     rule: win(q, a, b) -> !tie(q, b, a)";
const VERDICTS: &str =
    "judge,q,first,second,score\nj2,1,a,b,1\nj2,1,b,a,2\nj10,1,a,c,3\nj10,1,a,c,1\n";

#[test]
fn triples_with_or_without_a_score_or_a_header() {
    let facts = [
        "a\tisa\tb\nb\tisa\tc\nc\tother\td\n",
        "c other d\na isa b\nb  isa  c\n",
        "a,b,isa\nb,c,isa\n",
        "My graph\na\tisa\tb\nb\tisa\tc\n",
        "head\trelation\ttail\na\tisa\tb\nb\tisa\tc\n",
        "subject,predicate,object\na,isa,b\nb,isa,c\n",
    ];
    for text in facts {
        assert_eq!(
            table(GRAPH, text).atoms(),
            "isa(a,b)=1 isa(b,c)=1",
            "{text}"
        );
    }
    let scored = [
        "a\tisa\tb\t0.5\nb\tisa\tc\t1\n",
        "a;isa;b;0,5\nb;isa;c;1\n",
        "tail,relation,head,rank,score\nb,isa,a,2,0.5\nc,isa,b,1,1\n",
        "e1,edge,e2,conf\na,isa,b,0.5\nb,isa,c,1\n",
        "head_id,head_label,relation_id,relation_label,tail_id,tail_label,score\n\
         0,a,0,isa,1,b,.5\n1,b,0,isa,2,c,1\n",
        "from,to,p\na,b,0.5\nb,c,1\n",
    ];
    for text in scored {
        assert_eq!(
            table(GRAPH, text).atoms(),
            "isa(a,b)=0.5 isa(b,c)=1",
            "{text}"
        );
    }
    assert_eq!(table(GRAPH, "3\tisa\t1\n").atoms(), "isa(3,1)=1");
    assert_eq!(
        table(GRAPH, "relation\tisa\tthing\n").atoms(),
        "isa(relation,thing)=1"
    );
    assert_eq!(
        Case::new(GRAPH).file("isa=pairs", "7,8,0.5\n").atoms(),
        "isa(7,8)=0.5"
    );
    assert_eq!(
        table(GRAPH, "a,is_a,b\n")
            .with(|options| options.map = pairs("is_a=isa"))
            .atoms(),
        "isa(a,b)=1"
    );
    assert_eq!(
        table(GRAPH, "a,isa,b\n")
            .with(|options| options.args = list("3,1"))
            .atoms(),
        "isa(b,a)=1"
    );
    table(GRAPH, "head,relation,tail,weight\na,isa,b,0.5\n").fails(&["`weight`", "--value"]);
    table(GRAPH, "a,b\nc,d\n").fails(&["names none of the relations `isa`", "NAME=FILE"]);
}

#[test]
fn repeated_rows_are_combined_on_request() {
    let case = |repeats| {
        table(GRAPH, "a,isa,b,0.25\n")
            .file("more", "a,isa,b,0.75\n")
            .with(|o| o.repeats = repeats)
    };
    assert_eq!(case(Repeats::Mean).atoms(), "isa(a,b)=0.5");
    assert_eq!(case(Repeats::Max).atoms(), "isa(a,b)=0.75");
    case(Repeats::Error).fails(&["more: line 1", "on line 1 of", "data.csv"]);
    // As many rows as atoms, and yet not all the atoms.
    assert_eq!(
        table(GRAPH, "a,isa,b\na,isa,b\nb,isa,a\nb,isa,b\n").atoms(),
        "isa(a,b)=1 isa(b,a)=1 isa(b,b)=1"
    );
}

fn verdicts(map: &str) -> Case {
    table(JUDGE, VERDICTS).with(|options| {
        (options.args, options.outcome) = (list("q,first,second"), Some("Score".into()));
        (options.map, options.repeats) = (pairs(map), Repeats::Mean);
    })
}

#[test]
fn verdicts_are_split_filtered_and_counted() {
    let case = verdicts("1=win,3=tie");
    let parts = io::read_split(&case.theory, &case.sources, &case.options, "judge").unwrap();
    let parts: Vec<String> = parts
        .iter()
        .map(|(key, part)| format!("{key}: {}", atoms(&case.theory, part)))
        .collect();
    let expected = [
        "j2: win(1,a,b)=1 win(1,b,a)=0 tie(1,a,b)=0 tie(1,b,a)=0",
        "j10: win(1,a,c)=0.5 tie(1,a,c)=0.5",
    ];
    assert_eq!(parts, expected);
    assert!(
        case.read()
            .unwrap()
            .notes()
            .iter()
            .any(|note| note.contains("verdict `2`"))
    );
    let error = io::read_split(&case.theory, &case.sources, &case.options, "jugde").unwrap_err();
    assert!(error.to_string().contains("did you mean `judge`"));

    let only =
        |filter: &str| verdicts("1=win,2=skip").with(|options| options.filter = pairs(filter));
    assert_eq!(only("judge=j2").atoms(), "win(1,a,b)=1");
    assert_eq!(
        only("judge=j2,judge=j10,second=c").atoms(),
        "win(1,a,c)=0.5"
    );
    only("judge=j3").fails(&["no row has `j3`", "`j10`, `j2`"]);
    verdicts("").fails(&["`1`, `2`, `3`", "--map"]);
    verdicts("A=win").fails(&["--map has none of the verdicts"]);
    verdicts("1=win")
        .with(|options| options.args.clear())
        .fails(&["3 arguments", "`judge`, `q`", "--args"]);
}

#[test]
fn verdicts_may_be_the_relations_names_or_a_probability_each() {
    let named = "q,a,b,verdict\n1,a,b,Win\n1,b,a,tie\n1,a,a,\n1,b,b,N/A\n";
    let expected = "win(1,a,b)=1 win(1,b,a)=0 tie(1,a,b)=0 tie(1,b,a)=1";
    assert_eq!(table(JUDGE, named).atoms(), expected);
    assert_eq!(
        table(JUDGE, "q,a,b,win,tie,lose\n1,a,b,1,0,0.0\n1,b,a,0,1,0.0\n").atoms(),
        expected
    );
    let mapped = table(JUDGE, "q,a,b,p_a,p_tie\n1,a,b,1,0\n1,b,a,0,1\n")
        .with(|o| o.map = pairs("p_a=win,p_tie=tie"));
    assert_eq!(mapped.atoms(), expected);
}

#[test]
fn exclusive_outcomes_admit_no_other_verdict() {
    let theory = "relation win/2, lose/2  exclusive win, lose  rule: win(a, b) -> lose(b, a)";
    assert_eq!(
        table(theory, "a,b,verdict\nx,y,win\n").atoms(),
        "win(x,y)=1 lose(x,y)=0"
    );
    table(theory, "a,b,verdict\nx,y,win\ny,x,error\n").fails(&[
        "line 3, column `verdict`",
        "`error`",
        "=skip",
    ]);
    let softmax =
        "sort X, C  relation class(X, C)  exclusive c in class(x, c)  rule: exists c. class(x, c)";
    assert_eq!(
        table(softmax, "id,cat,dog\nx,0.25,0.75\n").atoms(),
        "class(x,cat)=0.25 class(x,dog)=0.75"
    );
}

#[test]
fn a_file_without_the_column_is_part_of_every_split() {
    let case = table(
        "relation A/1 given F/1 rule: F(x) -> A(x)",
        "model,x,A\nm,a,0.5\nn,a,1\n",
    )
    .file("facts", "relation,who,p\nF,a,1\n")
    .with(|options| options.args = list("x"));
    let parts = io::read_split(&case.theory, &case.sources, &case.options, "model").unwrap();
    let parts: Vec<String> = parts
        .iter()
        .map(|(_, part)| atoms(&case.theory, part))
        .collect();
    assert_eq!(parts, ["A(a)=0.5 F(a)=1", "A(a)=1 F(a)=1"]);
}

#[test]
fn labels_in_columns() {
    let (theory, numbered) = (
        "cat(x) -> pet(x)",
        "cat(0)=0.5 cat(1)=0 pet(0)=1 pet(1)=0.25",
    );
    for text in [
        "cat,pet\n0.5,1\n0,0.25\n",
        ",Cat,dog,PET\n1,0,0.5,0.25\n0,0.5,0.5,1\n",
        "Scores\npet;cat\n1;50%\n0,25;0\n",
    ] {
        assert_eq!(table(theory, text).atoms(), numbered, "{text}");
    }
    assert_eq!(
        table(theory, "1,0.5\n0.25,0\n")
            .with(|options| options.labels = list("pet,cat"))
            .atoms(),
        numbered
    );
    assert_eq!(
        table(theory, ",image,cat,pet\n0,b,0,\n1,a,0.5,1\n").atoms(),
        "cat(a)=0.5 cat(b)=0 pet(a)=1"
    );
    let two = || table(theory, "video,frame,cat,pet\nv,1,0.5,1\nw,2,0,0.25\n");
    two().fails(&["`video`, `frame`", "--args row"]);
    assert_eq!(
        two().with(|options| options.args = list("row")).atoms(),
        numbered
    );
    assert_eq!(
        two()
            .with(|o| (o.args, o.filter) = (list("row"), pairs("video=w")))
            .atoms(),
        "cat(1)=0 pet(1)=0.25"
    );
    table(theory, "cat,pet\n0.5,1\n0,nan\n").fails(&["line 3, column `pet`", "NaN"]);
    table(theory, "cat,pet,cat\n0.5,1,0\n").fails(&["both hold `cat`"]);
}

#[test]
fn matrices_with_names_on_their_edges() {
    let expected = "isa(p,p)=0 isa(p,r)=0.5 isa(r,p)=1 isa(r,r)=0.25";
    for text in [
        ",p,r\np,0,0.5\nr,1,0.25\n",
        "who,r,p\np,0.5,0\nr,0.25,1\n",
        "p\tr\np\t0\t0.5\nr\t1\t0.25\n",
    ] {
        assert_eq!(table(GRAPH, text).atoms(), expected, "{text}");
        assert_eq!(
            Case::new("isa(x, y) | other(x)")
                .file("isa.csv", text)
                .atoms(),
            expected,
            "{text}"
        );
    }
    let numbered = expected.replace('p', "0").replace('r', "1");
    for text in [",0,1\n0,0,0.5\n1,1,0.25\n", "0.0 0.5\n1.0 0.25\n"] {
        assert_eq!(
            Case::new(GRAPH).file("isa=m", text).atoms(),
            numbered,
            "{text}"
        );
    }
    Case::new(GRAPH)
        .file("isa=m", "0,1,1\n0,0,1\n0,0,0\n")
        .fails(&["a matrix or a list of pairs"]);
    let classes = || Case::new("sort X, C  relation class(X, C)  rule: exists c. class(x, c)");
    assert_eq!(
        classes()
            .file("class=m", "id,cat,dog\nx,0.25,0.75\n")
            .atoms(),
        "class(x,cat)=0.25 class(x,dog)=0.75"
    );
    assert_eq!(
        classes().file("class=m", "cat,dog\n0.25,0.75\n").atoms(),
        "class(0,cat)=0.25 class(0,dog)=0.75"
    );
}

#[test]
fn verdicts_may_be_the_names_of_columns() {
    let case = table(
        "relation win/2, lose/2  rule: win(a, b) | lose(a, b)",
        "model_a,model_b,winner\n1,2,model_a\n2,1,model_b\n",
    );
    let case = case.with(|options| options.map = pairs("model_a=win,model_b=lose"));
    assert_eq!(
        case.atoms(),
        "win(1,2)=1 win(2,1)=0 lose(1,2)=0 lose(2,1)=1"
    );
}

#[test]
fn the_default_header_of_pandas_is_not_an_example() {
    let read = |text: &str| {
        table("rule: a(x) | b(x)", text)
            .with(|options| options.labels = list("a,b"))
            .atoms()
    };
    for text in ["0,1\n0.25,0.5\n", ",0,1\n0,0.25,0.5\n"] {
        assert_eq!(read(text), "a(0)=0.25 b(0)=0.5", "{text}");
    }
    assert_eq!(read("0,1\n1,1\n"), "a(0)=0 a(1)=1 b(0)=1 b(1)=1");
}

#[test]
fn a_column_of_classes_does_not_name_the_examples() {
    let case = |column: &str| {
        table(
            "rule: a(x) | b(x)",
            format!("a,b,{column}\n1,0,cat\n1,0,cat\n0,1,dog\n"),
        )
    };
    assert_eq!(
        case("gold").atoms(),
        "a(0)=1 a(1)=1 a(2)=0 b(0)=0 b(1)=0 b(2)=1"
    );

    let beliefs = case("image").read().unwrap();
    assert!(
        beliefs
            .notes()
            .iter()
            .any(|note| note.contains("`row` keeps them apart")),
        "{:?}",
        beliefs.notes()
    );
}

#[test]
fn triples_after_a_number_or_before_a_full_stop() {
    let facts = [
        "1\ta\tisa\tb\n2\tb\tisa\tc\n",
        "<id_1>\ta\tisa\tb\n\tb\tisa\tc\n",
        "\ta\tisa\tb\n<id_2>\tb\tisa\tc\n",
        "7,a,isa,b,1.0\n3,b,isa,c,1\n",
        "id,head,relation,tail\n1,a,isa,b\n2,b,isa,c\n",
        "row,relation,x,y,p\n1,isa,a,b,1\n2,isa,b,c,1\n",
        "a isa b .\nb isa c .\n",
        "a\tisa\tb.\nb\tisa\tc.\n",
        "1\ta\tisa\tb .\n2\tb\tisa\tc .\n",
    ];
    for text in facts {
        assert_eq!(
            table(GRAPH, text).atoms(),
            "isa(a,b)=1 isa(b,c)=1",
            "{text}"
        );
    }

    assert_eq!(
        table(GRAPH, "0,7,isa,8\n1,8,isa,9\n").atoms(),
        "isa(7,8)=1 isa(8,9)=1"
    );
    assert_eq!(
        table(GRAPH, "0,7,isa,1\n1,8,isa,0\n").atoms(),
        "isa(0,7)=1 isa(1,8)=0"
    );
    assert_eq!(
        table(GRAPH, "a\tisa\tAcme Inc.\n").atoms(),
        "isa(a,Acme Inc.)=1"
    );
}

#[test]
fn a_short_first_row_may_be_an_atom() {
    let case = table(crate::THEORY, "ann\tA\t\nann\tG\tbo\nbo\tG\tann\n");
    assert_eq!(case.atoms(), "G(ann,bo)=1 G(bo,ann)=1 A(ann)=1");
}

#[test]
fn the_header_of_a_list_of_edges_is_no_edge() {
    assert_eq!(
        Case::new(GRAPH)
            .file("isa.csv", "Source,Target\na,b\n")
            .atoms(),
        "isa(a,b)=1"
    );
    assert_eq!(
        Case::new(GRAPH)
            .file("isa.csv", "left,right\nright,up\n")
            .atoms(),
        "isa(left,right)=1 isa(right,up)=1"
    );
}

#[test]
fn names_may_stand_before_their_numbers() {
    let names = |text: &str| {
        let case = Case::new(GRAPH).file("names.txt", text);
        io::read_names(case.sources[0].as_ref()).map_err(|error| error.to_string())
    };
    let lists = [
        "dog\t1\nParis, Texas\t0\n",
        "2\nParis, Texas\t0\ndog\t1\n",
        "name\tid\ndog\t2\nParis, Texas\t1\n",
        "dog,1\n\"Paris, Texas\",0\n",
        "0\tParis, Texas\n1\tdog\n",
    ];
    for text in lists {
        assert_eq!(names(text).unwrap(), ["Paris, Texas", "dog"], "{text}");
    }

    assert_eq!(names("0042\t1\n0077\t0\n").unwrap(), ["0077", "0042"]);
    assert_eq!(
        names("Apollo 1\nGemini 2\n").unwrap(),
        ["Apollo 1", "Gemini 2"]
    );
    assert!(
        names("dog\t0\ncat\t5\n")
            .unwrap_err()
            .contains("no number left out")
    );
}
