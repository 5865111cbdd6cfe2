use std::process::Output;

use crate::{row, success, undaunted};

fn check(file: Option<&str>, arguments: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    if let Some(file) = file {
        std::fs::write(folder.path().join("undaunted.toml"), file).unwrap();
    }
    undaunted(folder.path()).arg("check").args(arguments.split_whitespace()).env("KEY", "sk-SECRET").output().unwrap()
}

#[test]
fn with_no_file_it_prints_the_default_routes_and_no_warning() {
    let text = success(check(None, ""));
    assert!(text.contains("https://api.openai.com/v1") && text.contains("/gemini"), "{text}");
    assert_eq!(row(&text, "max_retries"), ["10"]);
    assert!(!text.contains("warning"), "{text}");
}

#[test]
fn it_says_which_key_each_target_gets_without_showing_it() {
    let file = r#"routes.openai.targets = [
        { url = "http://a.test/v1" },
        { url = "http://b.test/v1", api_key_env = "KEY" },
        { url = "http://c.test/v1" },
    ]"#;
    let text = success(check(Some(file), ""));
    assert_eq!(row(&text, "1. http://a.test/v1"), ["the", "caller's", "key"]);
    assert_eq!(row(&text, "2. http://b.test/v1"), ["key", "from", "$KEY"]);
    assert_eq!(row(&text, "3. http://c.test/v1"), ["no", "key"]);
    assert!(!text.contains("SECRET"));
}

#[test]
fn routes_with_different_policies_get_a_column_and_a_schedule_each() {
    let file = "routes.openai.policy = { max_retries = 3, initial_delay = '200ms', on.auth.action = 'switch' }";
    let text = success(check(Some(file), "--max-delay 1s"));
    assert_eq!(row(&text, "max_retries"), ["3", "*", "10"]);
    assert_eq!(row(&text, "on.auth.action"), ["switch", "*", "-"]);
    assert!(text.contains("openai: 200ms, 400ms, 800ms; 1.4s in all, then max_retries"), "{text}");
    assert!(text.contains("anthropic, gemini: 500ms, 1s (599 times); 9m 59s in all, then max_wait (10m)"), "{text}");
}

#[test]
fn it_prints_the_mcp_table_only_if_there_is_one() {
    assert!(!success(check(None, "")).to_lowercase().contains("mcp"));
    let file = "mcp.safe = ['get_*']\nmcp.tools.pay = { safe = false, fallbacks = ['bill'], policy.timeout = '9m' }";
    let text = success(check(Some(file), ""));
    assert!(
        text.contains("safe: get_*, those annotated") && text.contains("pay: a write; falls back to bill"),
        "{text}"
    );
    assert_eq!(row(&text, "timeout"), ["10m", "1m", "9m", "*"]);
    assert_eq!(row(&text, "deadline"), ["none", "30m", "30m"]);
}

#[test]
fn it_warns_when_retries_run_out_long_before_max_wait_and_its_advice_ends_the_warning() {
    let text = success(check(None, "--max-wait 30m --jitter none --max-retries 10"));
    assert!(text.contains("max_retries (10) ends a call after about 2m 31s of waiting"), "{text}");
    assert!(text.contains("set max_retries to 65."), "{text}");
    assert!(!success(check(None, "--max-wait 30m --jitter none --max-retries 65")).contains("warning"));
    assert!(success(check(None, "--max-wait 30m --max-retries 10")).contains("of waiting (allowing for jitter)"));
    assert!(!success(check(None, "--max-wait 30m")).contains("warning"));
}

#[test]
fn the_largest_settings_are_described_in_a_few_lines() {
    for rest in ["--initial-delay 0s", "--backoff linear --max-wait none", "--initial-delay 500000000000years"] {
        let text = success(check(None, &format!("--max-retries 4294967295 {rest}")));
        assert!(text.len() < 3000, "{text}");
    }
}

#[test]
fn a_bad_or_missing_file_fails_with_one_plain_line() {
    for (file, arguments, cause) in [
        (
            Some("[policy]\nmax_retrys = 3"),
            "",
            "line 2: policy.max_retrys: unknown key `max_retrys`; did you mean `max_retries`?",
        ),
        (Some("\n[[rules]]\nkind = 'overloaded'"), "", "line 2: rules[0]: rule 1 matches nothing"),
        (Some("[[rules]]\nstatus = 400\nkind = 'overlaoded'"), "", "line 3: rules[0].kind: unknown value"),
        (Some("routes.openai.keep_for = '9d'"), "", "routes.openai.keep_for: only the http dialect"),
        (None, "--config absent.toml", "cannot read absent.toml"),
    ] {
        let output = check(file, arguments);
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(error.contains(cause) && !error.contains('\x1b'), "{error}");
    }
}

#[test]
fn it_lists_the_rules_in_order() {
    let file = "[[rules]]\nstatus = 400\nphrase = 'warming up'\nkind = 'overloaded'\n\
                [[rules]]\ncode = 1113\nkind = 'auth'\naction = 'switch'";
    let text = success(check(Some(file), ""));
    let rules = "  1. status 400 and phrase \"warming up\": overloaded\n  2. code \"1113\": auth, switch\n";
    assert!(text.contains(rules), "{text}");
}
