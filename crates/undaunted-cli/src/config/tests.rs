use std::time::Duration;

use clap::Parser;
use undaunted::stream::HoldBack;
use undaunted::{Policy, Settings};

use super::flags::PolicyArgs;
use super::secret::Environment;
use super::source::Source;
use super::*;

#[derive(Debug, Parser)]
struct Command {
    #[command(flatten)]
    policy: PolicyArgs,
}

fn flags(line: &str) -> Result<Settings, String> {
    let command = Command::try_parse_from(["undaunted"].into_iter().chain(line.split_whitespace()));
    command.map(|command| command.policy.settings().clone()).map_err(|error| error.to_string())
}

fn resolve(text: &str, flags: &Settings, environment: Environment<'_>) -> Result<Config, String> {
    let source = Source { path: Some("etc/my.toml".into()), text: text.to_owned() };
    Config::resolve(&source, &Settings::new(), flags, environment).map_err(|error| error.to_string())
}

fn load(text: &str) -> Result<Config, String> {
    let variables = [("KEY", "sk-SECRET\r\n"), ("EMPTY", ""), ("SPLIT", "sk-SECRET\nmore")];
    let look_up = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.into());
    resolve(text, &Settings::new(), Environment::Read(&look_up))
}

fn with_target(fields: &str) -> String {
    format!("[routes.openai]\ntargets = [\n  {{ url = \"http://a.test\" }},\n  {{ {fields} }},\n]")
}

#[test]
fn a_default_route_keeps_what_the_file_does_not_set() {
    let routes = load("[routes.anthropic]\nhold = \"everything\"").unwrap().routes;
    assert_eq!(routes.iter().map(|route| &route.name).collect::<Vec<_>>(), ["openai", "anthropic", "gemini"]);
    let route = &routes[1];
    assert_eq!(
        (route.dialect, route.hold, &route.policy),
        (Dialect::Anthropic, HoldBack::Everything, &Policy::model())
    );
    assert_eq!(route.targets[0].url.as_str(), "https://api.anthropic.com/");
}

#[test]
fn flags_lie_over_a_routes_policy_over_the_files_over_the_preset() {
    let text = "[policy]\nmax_retries = 1\nmax_delay = \"1s\"\nmax_wait = \"1s\"\n\
                [routes.shop]\ndialect = \"http\"\ntargets = [{ url = \"http://a.test\" }]\n\
                policy = { max_attempts = 6, max_delay = \"2s\" }";
    let routes = resolve(text, &flags("--max-delay 3s").unwrap(), Environment::Ignored).unwrap().routes;
    let (openai, shop) = (&routes[0].policy, &routes[3].policy);
    assert_eq!((openai.max_retries(), openai.timeout()), (1, Policy::model().timeout()));
    assert_eq!((shop.max_retries(), shop.timeout()), (5, Policy::tool().timeout()));
    assert_eq!((shop.max_delay(), shop.max_wait()), (Duration::from_secs(3), Some(Duration::from_secs(1))));
}

#[test]
fn a_key_is_read_without_its_line_ending_and_never_shown() {
    let config = load(&with_target("url = \"http://b.test\", api_key_env = \"KEY\"")).unwrap();
    assert_eq!(config.routes[0].targets[1].api_key.as_ref().unwrap().expose(), "sk-SECRET");
    assert!(!format!("{config:?}").contains("SECRET"));
}

#[test]
fn commands_that_call_no_route_need_no_key_variables() {
    let text = with_target("url = \"http://b.test\", api_key_env = \"UNSET\"");
    assert!(resolve(&text, &Settings::new(), Environment::Ignored).is_ok());
}

#[test]
fn a_private_proxy_needs_its_keys_but_no_token() {
    let private = |text: &str| resolve(text, &Settings::new(), Environment::KeysOnly(&|_| None));
    assert!(private("[server]\ntoken_env = \"UNSET\"").unwrap().server.token.is_none());
    assert!(private(&with_target("url = \"http://b.test\", api_key_env = \"UNSET\"")).is_err());
}

#[test]
fn a_misspelt_default_route_is_recognised() {
    assert!(load("[routes.opnai]").unwrap_err().ends_with("did you mean `routes.openai`?"));
    assert!(!load("[routes.shop]").unwrap_err().contains("did you mean"));
}

#[test]
fn targets_get_distinct_names_from_host_and_model() {
    let name = |fields| load(&with_target(fields)).unwrap().routes[0].targets[1].name.clone();
    assert_eq!(name("url = \"http://b.test:81/v1\", model = \"small\""), "b.test:81/small");
    assert_eq!(name("url = \"http://a.test/other\""), "a.test#2");
}

#[test]
fn the_reports_file_is_found_from_the_configurations_folder() {
    let server = load("[server]\nreports = \"calls.jsonl\"").unwrap().server;
    assert_eq!(server.reports, Some("etc/calls.jsonl".into()));
}

#[test]
fn a_bom_and_crlf_change_neither_the_result_nor_an_errors_line() {
    let from_windows = |text: &str| load(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")));
    assert_eq!(from_windows("[policy]\nmax_retries = 7").unwrap().routes[0].policy.max_retries(), 7);
    assert_eq!(
        from_windows("[policy]\n\nmax_retrys = 7").unwrap_err(),
        load("[policy]\n\nmax_retrys = 7").unwrap_err()
    );
}

#[test]
fn a_mistake_is_reported_with_its_line_key_and_cause() {
    let own = "[routes.shop]\ndialect = \"http\"\n";
    for (text, expected) in [
        ("[policy]\nmax_retrys = 3", "2: policy.max_retrys: unknown key `max_retrys`; did you mean `max_retries`?"),
        ("\n[polcy]", "2: polcy: unknown key `polcy`; did you mean `policy`?"),
        ("[policy]\njitter = \"ful\"", "2: policy.jitter: unknown value `ful`; did you mean `full`?"),
        ("[policy]\nmax_wait = 30", "2: policy.max_wait: the duration `30` has no unit"),
        ("[policy]\nmax_retries = -1", "2: policy.max_retries: -1 is negative"),
        ("[policy]\nmax_retries = \"3\"", "2: policy.max_retries: expected a whole number, not a string"),
        ("[policy]\nmax_retries = 1\nmax_attempts = 2", "3: policy.max_attempts: "),
        ("[policy]\nmax_wait = 30s", "2: policy.max_wait: text and durations go in quotes"),
        ("[policy]\njitter = true", "2: policy.jitter: expected a word in quotes"),
        ("[server]\nworkers = -2", "2: server.workers: expected a whole number above 0, not integer `-2`"),
        ("[server]\nkeep_alive_every = \"0s\"", "2: server.keep_alive_every: it must be longer"),
        ("[server]\ntoken_env = \"UNSET\"", "2: server.token_env: the environment variable UNSET is not set"),
        ("[server]\nlisten = \"8642\"", "2: server.listen: expected an IP address and a port"),
        ("[server]\nlisten = \"0.0.0.0:8642\"", "2: server.listen: any address but loopback needs `token_env`"),
        ("[server]\nallowed_hosts = [\"http://a.test\"]", "2: server.allowed_hosts[0]: expected a host with no"),
        (
            "[routes.OpenAI]\ndialect = \"openai\"\ntargets = [{ url = \"http://a.test\" }]",
            "1: routes.OpenAI: this and the route `openai` would both be UNDAUNTED_OPENAI_URL",
        ),
        ("\n[routes.shop]", "2: routes.shop: a route of your own needs a `dialect`"),
        ("[routes.metrics]", "1: routes.metrics: the proxy answers this path itself"),
        ("[routes.\"a/b\"]", "1: routes.a/b: a route's name"),
        ("[routes.openai]\ntargets = []", "2: routes.openai.targets: a route needs at least one target"),
        ("[routes.openai]\nsafe = [\"/a[\"]", "2: routes.openai.safe: error parsing glob"),
        ("[[routes.openai.targets]]\nurl = \"http://a.test\"\n[[routes.openai.targets]]\nurl = \"b\"", "4: "),
        (own, "1: routes.shop.targets: a route needs at least one target"),
        (&format!("{own}targets = [{{ url = \"http://a.test\", model = \"m\" }}]"), "3: routes.shop.targets[0].model"),
        (&with_target("model = \"m\""), "4: routes.openai.targets[1]: missing key `url`"),
        (&with_target("url = \"localhost:11434\""), "4: routes.openai.targets[1].url: the URL must begin with http"),
        (&with_target("url = \"http://b.test\", name = \"a.test\""), "4: routes.openai.targets[1].name: an earlier"),
        (&with_target("url = \"http://b.test\", api_key_env = \"EMPTY\""), "4: routes.openai.targets[1].api_key_env"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.starts_with(&format!("etc/my.toml, line {expected}")), "{text}\n{error}");
    }
}

#[test]
fn a_file_that_was_pasted_or_typed_by_habit_is_told_the_real_cause() {
    for (text, expected) in [
        ("[policy]\nmax_wait\u{a0}=\u{a0}\"2m\"", "2: column 9 has a non-breaking space (U+00A0), as pasted text"),
        ("[policy]\n\u{a0}\u{a0}jitter = \"full\"", "replace it with an ordinary space (the file has 1 more)"),
        ("\u{feff}[policy]\u{202f}\r\n", "1: column 9 has a non-breaking space (U+202F)"),
        ("[policy]\nmax_retries = 3\u{a0}# three", "2: column 16 has a non-breaking space"),
        ("[policy]\n\u{3000}\n", "2: column 1 has a special space (U+3000)"),
        ("[policy]\nmax_\u{200b}wait = \"2m\"", "2: column 5 has an invisible character (U+200B)"),
        ("[policy]\nmax_wait = “2m”", "2: column 12 has a curly quote (U+201C)"),
        ("[policy]\nmax_wait = \"2m”", "2: column 15 has a curly quote (U+201D)"),
        ("[routes.my–shop]", "1: column 11 has the character `–` (U+2013), which only looks like a hyphen"),
        ("[policy]\nmax_wait ＝ \"2m\"", "2: column 10 has the character `＝` (U+FF1D), which TOML allows only inside"),
        ("[policy]\njitter = \"full\u{a0}\"", "2: policy.jitter: the text in quotes holds a non-breaking space"),
        (&with_target("url = \"http://b.test/\u{200b}v1\""), "4: routes.openai.targets[1].url: the text in quotes"),
        ("[\0p\0o\0l\0i\0c\0y\0]\0", "1: the file seems to be UTF-16"),
        ("```toml\n[policy]\n```", "1: this line is a Markdown fence"),
        ("[policy]\rmax_retries = 3\r", "1: the file's lines end in CR alone"),
        ("[policy]\nmax_wait: \"2m\"", "2: write `key = value`"),
        ("// café\n[policy]", "1: a comment begins with #"),
        ("[server]\nreports = \"C:\\Users\\me\"", "2: a backslash in double quotes begins an escape"),
        ("[server]\nreports = \"C:\\logs\"", "2: a backslash in double quotes begins an escape"),
        ("[policy]\nbackoff_factor = 1,5", "2: something follows the value"),
        ("[policy]\n[policy]", "2: this key or table is given twice"),
        ("max_wait = \"2m\"", "1: max_wait: this is a policy setting, so put it below a line `[policy]`"),
        ("[rules]\nkind = \"auth\"", "1: rules: this is a list of tables"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.starts_with("etc/my.toml, line ") && error.contains(expected), "{text}\n{error}");
    }
}

#[test]
fn such_characters_are_at_home_in_comments_phrases_labels_and_durations() {
    let text = "# “Patient”\u{a0}agents\n[policy]\nmax_wait = \"2\u{a0}m\"\n[mcp.labels]\nteam = \"\u{200f}א\"\n\
                [[rules]]\nkind = \"auth\"\nphrase = \"“no”\u{a0}\"";
    assert_eq!(load(text).unwrap().routes[0].policy.max_wait(), Some(Duration::from_mins(2)));
    let error = load(&format!("{text}\nstatus = 4 00")).unwrap_err();
    assert!(error.contains("line 9") && !error.contains("U+"), "{error}");
}

#[test]
fn a_reports_file_may_be_in_the_home_directory() {
    let server = load("[server]\nreports = \"~/calls.jsonl\"").unwrap().server;
    assert_eq!(server.reports, std::env::home_dir().map(|home| home.join("calls.jsonl")));
}

#[test]
fn a_misplaced_key_is_never_repeated_in_the_error() {
    for text in [
        with_target("url = \"http://b.test\", api_key = \"sk-SECRET\""),
        with_target("url = \"http://b.test\", api_key_env = \"sk-SECRET\""),
        with_target("url = \"http://b.test\", api_key_env = sk-SECRET"),
        with_target("url = \"http://b.test\", api_key_env = \"SPLIT\""),
        with_target("url = \"http://me:SECRET@b.test\""),
        with_target("url = \"http://b.test?key=SECRET\""),
        "[routes.openai]\ntargets = [\"http://b.test?key=SECRET\"]".to_owned(),
    ] {
        let error = load(&text).unwrap_err();
        assert!(!error.contains("SECRET"), "{error}");
    }
}

#[test]
fn flags_are_read_as_the_file_is() {
    let text =
        "[policy]\nbackoff_factor = 2\nmax_rate = 0.5\ntimeout = \"none\"\nfall_back_on = [\"auth\", \"timeout\"]";
    let given = flags("--backoff-factor 2 --max-rate 0.5 --timeout none --fall-back-on auth,timeout");
    assert_eq!(&given.unwrap(), load(text).unwrap().routes[0].policy.settings());
    for (line, cause) in [
        ("--timeout 5", "has no unit"),
        ("--max-retries -1", "is negative"),
        ("--max-retries 1 --max-attempts 2", "keep one"),
    ] {
        assert!(flags(line).unwrap_err().contains(cause), "{line}");
    }
}

#[test]
fn every_setting_but_the_table_of_kinds_has_a_flag() {
    let error = toml::from_str::<Settings>("x = 1").unwrap_err();
    let settings = error.message().split('`').skip(3).step_by(2).filter(|name| *name != "on");
    assert_eq!(settings.map(|name| name.replace('_', "-")).collect::<Vec<_>>(), flags::FLAGS.map(|(flag, ..)| flag));
}
