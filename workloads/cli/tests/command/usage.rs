//! What all commands have in common.

use crate::common::{assert_fails, perennial, succeed};

fn here(subcommand: &str, arguments: &str) -> std::process::Command {
    perennial(&std::env::temp_dir(), subcommand, arguments)
}

fn commands() -> Vec<String> {
    let help = succeed(&mut here("--help", ""));
    let lines =
        help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let names = lines.filter_map(|line| line.split_whitespace().next());
    names.filter(|&name| name != "help").map(str::to_owned).collect()
}

#[test]
fn each_command_has_an_example_whose_options_exist() {
    assert_eq!(commands().len(), 15);
    for name in commands() {
        let help = succeed(&mut here(&name, "--help"));
        assert!(!help.contains('\x1b'), "the help of {name} is coloured in a pipe");
        let (options, example) =
            help.split_once(&format!("Example:\n  perennial {name} ")).unwrap();
        for option in example.split_whitespace().filter(|word| word.starts_with("--")) {
            assert!(options.contains(&format!(" {option} ")), "{name} has no {option}");
        }
    }
}

#[test]
fn completions_know_every_command() {
    for shell in ["bash", "zsh", "fish"] {
        let script = succeed(&mut here("completions", shell));
        assert!(commands().iter().all(|name| script.contains(name)) && script.contains("stim-ms"));
    }
}

#[test]
fn bad_usage_and_failure_have_their_own_codes() {
    assert_fails(&mut here("completions", "cmd"), 2, "possible values");
    assert_fails(&mut here("heat", "--device cpu --gpu 0"), 2, "give one of them");
    assert_fails(&mut here("heat", "--gpu 1000"), 1, "no GPU");
    assert_fails(&mut here("probe", "--gpu 1000"), 1, "no GPU");
}
