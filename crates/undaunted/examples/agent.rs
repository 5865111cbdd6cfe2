//! A note-taking agent for any OpenAI-compatible server, which survives failure and being killed.
//!
//! ```text
//! cargo run --example agent -- http://127.0.0.1:11434/v1 llama3.2 ./run "Note three uses for a brick."
//! ```
//!
//! The folder gets the notes, the ledger and the run's state. The same command resumes a run that
//! was stopped. `OPENAI_API_KEY` is sent if it is set.

use std::io::{ErrorKind, Write as _};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use undaunted::dialect::{self, Budget, Dialect};
use undaunted::failure::Circumstance;
use undaunted::store::Store;
use undaunted::toolbox::{Limits, Run, Tool, ToolCall, Toolbox};
use undaunted::{Effect, Executor, Failure, Kind, Policy, Prices, Target, Usage};

type Error = Box<dyn std::error::Error + Send + Sync>;

pub(crate) struct Agent {
    pub(crate) client: reqwest::Client,
    pub(crate) url: String,
    pub(crate) model: String,
    pub(crate) key: Option<String>,
    pub(crate) folder: PathBuf,
    pub(crate) policy: Policy,
    pub(crate) limits: Limits,
    pub(crate) history_tokens: u64,
}

/// All that is needed to carry on after a restart.
#[derive(Serialize, Deserialize)]
struct State {
    messages: Vec<Value>,
    /// The tool calls of the latest step that have no result yet.
    pending: Vec<Value>,
    run: Run,
}

#[derive(Deserialize, JsonSchema)]
struct AddNote {
    /// One line of text.
    #[schemars(length(min = 1))]
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct ReadNotes {}

#[derive(Debug, thiserror::Error)]
#[error("{body}")]
struct ProviderError {
    #[source]
    failure: Failure,
    body: String,
}

#[tokio::main]
async fn main() -> Result<ExitCode, Error> {
    let Ok([url, model, folder, task]) = <[String; 4]>::try_from(env::args().skip(1).collect::<Vec<_>>()) else {
        return Err("usage: agent URL MODEL FOLDER TASK".into());
    };
    let agent = Agent {
        client: reqwest::Client::new(),
        url,
        model,
        key: env::var("OPENAI_API_KEY").ok(),
        folder: folder.into(),
        policy: Policy::model(),
        limits: Limits::default().max_steps(50).max_tokens(500_000).max_cost(1.0).max_time(Duration::from_secs(1800)),
        history_tokens: 8000,
    };
    match agent.run(&task).await {
        Ok(answer) => println!("{answer}"),
        Err(error) => {
            eprintln!("{error}");
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Agent {
    pub(crate) async fn run(&self, task: &str) -> Result<String, Error> {
        let mut state = self.load(task)?;
        let toolbox = toolbox(&self.folder)?;
        let tools = toolbox.definitions(Dialect::OpenAi);
        // Made-up prices: set your provider's.
        let target = Target::new(&*self.model).with_prices(Prices::per_million(1.0, 4.0));
        let model = Executor::new("model", self.policy.clone()).targets([target]);

        loop {
            while let Some(call) = state.pending.first() {
                let text = |field: &str| call["function"][field].as_str().unwrap_or_default();
                let id = format!("{}/{}/{}", state.run.steps, state.pending.len(), call["id"]);
                let result = toolbox.call(ToolCall::new(text("name"), text("arguments")).with_id(&id)).await;
                state.run.record_tool(&result);
                state.messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": result.content()}));
                state.pending.remove(0);
                self.save(&state)?;
            }
            if let Some(answer) = state.messages.last().filter(|message| message["role"] == "assistant") {
                return Ok(answer["content"].as_str().or(answer["refusal"].as_str()).unwrap_or_default().to_owned());
            }

            state.run.begin_step(&self.limits)?;
            Dialect::OpenAi.compact_messages(&mut state.messages, Budget::Tokens(self.history_tokens));
            let (message, _) = model
                .call()
                .usage(|(_, usage): &(Value, Option<Usage>)| *usage)
                .repair(|messages: &mut &mut Vec<Value>, error: &Error| {
                    Failure::from_error(&**error).kind == Kind::ContextTooLong
                        && Dialect::OpenAi.compact_messages(messages, Budget::Overflow)
                })
                .on_report(|report| {
                    eprintln!("{}; cost {:.6}", report.summary(), report.cost.unwrap_or(0.0));
                    state.run.record_model(report);
                })
                .run_with(&mut state.messages, |_, messages| {
                    self.ask(json!({"model": self.model, "messages": messages, "tools": tools}))
                })
                .await?;
            state.pending = message["tool_calls"].as_array().cloned().unwrap_or_default();
            state.messages.push(message);
            // Saved before the tools run, so that a restart repeats these calls under the same ids.
            self.save(&state)?;
        }
    }

    /// One attempt at the model's next message.
    async fn ask(&self, request: Value) -> Result<(Value, Option<Usage>), Error> {
        let request = self.client.post(format!("{}/chat/completions", self.url.trim_end_matches('/'))).json(&request);
        let response = self.key.iter().fold(request, reqwest::RequestBuilder::bearer_auth).send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = response.text().await?;
        let reading = dialect::read(status, &headers, body.as_bytes(), SystemTime::now());
        if let Some(failure) = reading.failure.filter(|failure| !failure.is(Circumstance::Answered)) {
            return Err(ProviderError { failure, body }.into());
        }
        let answer: Value = serde_json::from_str(&body)?;
        let message = answer.pointer("/choices/0/message").ok_or("the answer is not a chat completion")?;
        Ok((message.clone(), reading.usage))
    }

    fn load(&self, task: &str) -> Result<State, Error> {
        fs::create_dir_all(&self.folder)?;
        let path = self.folder.join("state.json");
        let messages = vec![
            json!({"role": "system", "content": "You keep the user's notes. Use the tools, then say what you did."}),
            json!({"role": "user", "content": task}),
        ];
        let state: State = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(State { messages, pending: Vec::new(), run: Run::default() });
            }
            saved => serde_json::from_slice(&saved?).map_err(|error| format!("{}: {error}", path.display()))?,
        };
        if !state.messages.starts_with(&messages) {
            return Err(format!("{} holds a run of another task; name a new folder", self.folder.display()).into());
        }
        Ok(state)
    }

    /// Writes a copy and renames it, so that a kill never leaves half a file.
    fn save(&self, state: &State) -> Result<(), Error> {
        let copy = self.folder.join("state.json.new");
        fs::write(&copy, serde_json::to_vec_pretty(state)?)?;
        Ok(fs::rename(copy, self.folder.join("state.json"))?)
    }
}

fn toolbox(folder: &Path) -> Result<Toolbox, Error> {
    let notes = folder.join("notes.txt");
    let file = Arc::new(fs::OpenOptions::new().create(true).append(true).open(&notes)?);
    let add = Tool::new("add_note", "Adds a line to the notes.", move |note: AddNote, _| {
        let file = file.clone();
        async move { Ok(writeln!(&*file, "{}", note.text).map(|()| "Added.")?) }
    });
    let read = Tool::new("read_notes", "Reads all the notes.", move |_: ReadNotes, _| {
        let notes = notes.clone();
        async move { Ok(tokio::fs::read_to_string(notes).await?) }
    });
    Ok(Toolbox::new(Store::open(folder.join("ledger.db"))?).with(add.effect(Effect::Write)).with(read))
}
