//! Adds to a request a credential that is fetched or computed each time.

use bytes::Bytes;
use http::Request;
use http::header::AUTHORIZATION;
use http_body_util::Full;
use serde_json::Value;
use sha2::{Digest, Sha256};
use undaunted::Failure;

use super::aws;
use super::command::{CredentialCommand, no_credential};
use crate::config::{AwsKeys, AwsSource, Credential, Dialect};
use crate::proxy::keys::{self, SigningScope};

/// Hashing more than this would hold up the other calls on the thread.
const LARGE_BODY: usize = 256 << 10;

pub(in crate::proxy) struct Authorizer {
    credential: Credential,
    command: Option<CredentialCommand>,
}

impl Authorizer {
    pub(in crate::proxy) fn new(credential: Credential) -> Self {
        let command = match &credential {
            Credential::Command(words) | Credential::Signed { keys: AwsSource::Command(words), .. } => Some(words),
            _ => None,
        };
        Self { command: command.cloned().map(CredentialCommand::new), credential }
    }

    /// `body` is the request's own.
    pub(in crate::proxy) async fn authorize(
        &self,
        request: &mut Request<Full<Bytes>>,
        body: &Bytes,
    ) -> Result<(), Failure> {
        let (keys, region, service) = match (&self.credential, &self.command) {
            (Credential::Signed { keys: AwsSource::Keys(keys), region }, _) => {
                (exposed(keys), region.clone(), "bedrock".into())
            }
            (Credential::Signed { region, .. }, Some(command)) => {
                (printed_keys(command).await?, region.clone(), "bedrock".into())
            }
            (Credential::Resigned(keys), _) => match request.headers().get(AUTHORIZATION).and_then(SigningScope::of) {
                Some(scope) if scope.key_id == keys.id.expose() => {
                    (exposed(keys), scope.region.into(), scope.service.to_owned())
                }
                Some(_) => {
                    return Err(no_credential(format!("the request is signed with another key than {:?}", keys.id)));
                }
                None => return Ok(()),
            },
            (_, Some(command)) => {
                let header = keys::header_for(Dialect::OpenAi, &command.output().await?);
                let (name, token) = header.ok_or_else(|| command.failure("printed more than a token"))?;
                request.headers_mut().insert(name, token);
                return Ok(());
            }
            (_, None) => return Ok(()),
        };
        let (is_large, body) = (body.len() > LARGE_BODY, body.clone());
        let hash = move || String::from_iter(Sha256::digest(&body).iter().map(|byte| format!("{byte:02x}")));
        let hash = if is_large { tokio::task::spawn_blocking(hash).await.unwrap_or_default() } else { hash() };
        aws::sign(request, hash, keys, &region, &service).map_err(no_credential)
    }

    /// The target has refused the credential, so it is not used again.
    pub(in crate::proxy) fn note_refusal(&self) {
        self.command.iter().for_each(CredentialCommand::forget);
    }
}

fn exposed(keys: &AwsKeys) -> aws::Keys {
    (keys.id.expose().into(), keys.secret.expose().into(), keys.session_token.as_ref().map(|it| it.expose().into()))
}

async fn printed_keys(command: &CredentialCommand) -> Result<aws::Keys, Failure> {
    let printed: Value = command.output().await?.parse().unwrap_or_default();
    let text = |key: &str| printed[key].as_str().map(String::from);
    let keys = text("AccessKeyId").zip(text("SecretAccessKey"));
    let (id, secret) = keys.ok_or_else(|| command.failure("printed no AccessKeyId and SecretAccessKey in JSON"))?;
    Ok((id, secret, text("SessionToken")))
}
