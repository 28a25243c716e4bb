//! The example service, as a newcomer runs it.

use crate::support::Machine;

#[test]
fn the_example_passes_and_each_fault_gives_the_verdict_that_its_suite_names() {
    let mut machine = Machine::new();
    machine.with_example_service("shop");
    let run = |machine: &Machine| machine.run(&["shop/service"]);
    run(&machine).exits(0).is("shop", "pass").prints("EXPECTED_BLOCK").prints("EXPECTED_ALLOW");

    let suite = machine.read("shop/service/guardproof.toml");
    let faults: Vec<_> = suite.lines().filter_map(|line| line.strip_prefix("#   FAULT=")).collect();
    assert_eq!(faults.len(), 7);
    for words in faults.iter().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
        let ran = run(machine.set("FAULT", words[0]));
        assert_ne!(ran.code, Some(0));
        assert!(
            ran.results().iter().any(|result| result["verdict"] == words[1]),
            "{words:?}\n{ran}"
        );
    }
}
