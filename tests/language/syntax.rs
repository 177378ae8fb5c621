use congruo::{ShippedTheory, Theory};

#[test]
fn reference_and_shipped_theories_parse_and_print_back() {
    let cases = std::fs::read_dir("tests/cases").unwrap().map(|case| case.unwrap().path().join("theory.thy"));
    let cases = cases.filter(|path| path.exists()).map(|path| Theory::load(path).unwrap_or_else(|e| panic!("{e}")));
    for theory in cases.chain(ShippedTheory::all().iter().map(ShippedTheory::theory)) {
        let printed = theory.to_string();
        assert_eq!(Theory::parse(&printed).unwrap_or_else(|e| panic!("{e}")).to_string(), printed);
    }
}
