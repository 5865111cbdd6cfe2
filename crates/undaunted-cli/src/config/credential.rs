//! Credentials that are more than a fixed key. Each comes from what the user names, and never from a search.

use std::fmt;

use serde::Deserialize;

use super::secret::{Environment, Secret};

#[derive(Debug, Clone)]
pub(crate) enum Credential {
    /// A command that prints a token.
    Command(Vec<String>),
    /// Every request is signed, for this region.
    Signed { keys: AwsSource, region: String },
    /// A request that the caller signed with these keys is signed again, since a signature covers the host.
    Resigned(AwsKeys),
}

#[derive(Debug, Clone)]
pub(crate) enum AwsSource {
    Keys(AwsKeys),
    /// A command that prints them as AWS's `credential_process` does.
    Command(Vec<String>),
}

#[derive(Debug, Clone)]
pub(crate) struct AwsKeys {
    pub(crate) id: Secret,
    pub(crate) secret: Secret,
    pub(crate) session_token: Option<Secret>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SigV4Table {
    access_key_id_env: Option<String>,
    secret_access_key_env: Option<String>,
    session_token_env: Option<String>,
    command: Option<Vec<String>>,
    region: Option<String>,
}

impl SigV4Table {
    /// `None` if keys are not being read. `region` is the one in the target's URL.
    pub(super) fn resolve(
        self,
        region: Option<&str>,
        environment: Environment<'_>,
    ) -> Result<Option<Credential>, String> {
        let region = self.region.as_deref().or(region).ok_or("the URL names no region, so set `region`")?.to_owned();
        let names_variables = [&self.access_key_id_env, &self.secret_access_key_env, &self.session_token_env];
        let keys = match &self.command {
            Some(_) if names_variables.iter().any(|name| name.is_some()) => {
                return Err("give either a `command` or variables, not both".to_owned());
            }
            Some(command) => Some(AwsSource::Command(checked(command.clone())?)),
            None => self.keys(environment)?.map(AwsSource::Keys),
        };
        Ok(keys.map(|keys| Credential::Signed { keys, region }))
    }

    fn keys(&self, environment: Environment<'_>) -> Result<Option<AwsKeys>, String> {
        let id = environment.key(self.access_key_id_env.as_deref().or(Some("AWS_ACCESS_KEY_ID")))?;
        let secret = environment.key(self.secret_access_key_env.as_deref().or(Some("AWS_SECRET_ACCESS_KEY")))?;
        let session_token = match (&self.session_token_env, &self.access_key_id_env) {
            // The usual token belongs to the usual keys, which need not have one.
            (None, None) => environment.key(Some("AWS_SESSION_TOKEN")).unwrap_or(None),
            (name, _) => environment.key(name.as_deref())?,
        };
        Ok(id.zip(secret).map(|(id, secret)| AwsKeys { id, secret, session_token }))
    }
}

impl AwsKeys {
    /// The keys in AWS's usual variables, if they are set.
    pub(crate) fn in_environment() -> Option<Self> {
        SigV4Table::default().keys(Environment::Read(&|name| std::env::var_os(name))).ok()?
    }
}

pub(super) fn checked(command: Vec<String>) -> Result<Vec<String>, String> {
    match command.first() {
        Some(program) if !program.is_empty() => Ok(command),
        _ => Err("a command is a list that begins with its program, such as [\"gcloud\", \"auth\", …]".to_owned()),
    }
}

/// Says where it comes from, and shows nothing secret. A command's arguments might be.
impl fmt::Display for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(command) => write!(f, "token from `{}`", command[0]),
            Self::Signed { keys: AwsSource::Command(command), .. } => {
                write!(f, "signed with keys from `{}`", command[0])
            }
            Self::Signed { keys: AwsSource::Keys(keys), .. } | Self::Resigned(keys) => {
                write!(f, "signed with {:?}", keys.id)
            }
        }
    }
}
