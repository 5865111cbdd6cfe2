use std::error::Error;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use undaunted::failure::Circumstance;
use undaunted::{Action, Delivery, Failure, Kind};

type BoxError = Box<dyn Error + Send + Sync>;

const UNREACHABLE: (Kind, Delivery, bool) = (Kind::Network, Delivery::NotSent, true);
const BROKEN: (Kind, Delivery, bool) = (Kind::Network, Delivery::Unknown, false);

fn read(error: &(dyn Error + 'static)) -> (Kind, Delivery, bool) {
    let failure = Failure::from_error(error);
    (failure.kind, failure.delivery, failure.is(Circumstance::Unreachable))
}

fn bound() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// A server that reads each request, sends `reply` and hangs up.
async fn replying(reply: &'static str) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            stream.write_all(reply.as_bytes()).await.unwrap();
        }
    });
    address
}

fn reqwest_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy()
}

async fn reqwest_error(client: reqwest::ClientBuilder, host: impl ToString) -> reqwest::Error {
    let request = client.build().unwrap().get(format!("http://{}", host.to_string()));
    async { request.send().await?.error_for_status()?.bytes().await }.await.unwrap_err()
}

async fn hyper_error(address: SocketAddr) -> BoxError {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    match client.get(format!("http://{address}").parse().unwrap()).await {
        Ok(response) => response.into_body().collect().await.unwrap_err().into(),
        Err(error) => error.into(),
    }
}

#[tokio::test]
async fn a_refused_connection_was_not_sent() {
    let (_held, address) = bound();
    assert_eq!(read(&TcpStream::connect(address).await.unwrap_err()), UNREACHABLE);
    assert_eq!(read(&*hyper_error(address).await), UNREACHABLE);
    assert_eq!(read(&reqwest_error(reqwest_client(), address).await), UNREACHABLE);
}

#[tokio::test]
async fn a_connection_that_ends_early_leaves_delivery_unknown() {
    for reply in ["", "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf", "not http\r\n\r\n"] {
        let address = replying(reply).await;
        assert_eq!(read(&*hyper_error(address).await), BROKEN, "{reply:?}");
        assert_eq!(read(&reqwest_error(reqwest_client(), address).await), BROKEN, "{reply:?}");
    }
}

#[tokio::test]
async fn a_name_that_does_not_resolve_was_not_sent() {
    struct NoNames;
    impl reqwest::dns::Resolve for NoNames {
        fn resolve(&self, _: reqwest::dns::Name) -> reqwest::dns::Resolving {
            Box::pin(async { Err("no such name".into()) })
        }
    }
    let error = reqwest_error(reqwest_client().dns_resolver(NoNames), "typo.invalid").await;
    assert_eq!(read(&error), UNREACHABLE);
    assert_eq!(Failure::from_error(&error).reason, "the host name did not resolve");
}

#[tokio::test]
async fn a_timeout_was_not_sent_only_if_it_came_while_connecting() {
    let brief = Duration::from_millis(20);
    let (socket, address) = bound();
    let _never_accepts = socket.listen(8).unwrap();
    let error = reqwest_error(reqwest_client().timeout(brief), address).await;
    assert_eq!(read(&error), (Kind::Timeout, Delivery::Unknown, false));

    // The server never answers the TLS greeting, so the connection is never made.
    let client = reqwest_client().connect_timeout(brief).build().unwrap();
    let error = client.get(format!("https://{address}")).send().await.unwrap_err();
    assert_eq!(read(&error), (Kind::Timeout, Delivery::NotSent, false));

    let elapsed = tokio::time::timeout(Duration::ZERO, std::future::pending::<()>()).await.unwrap_err();
    assert_eq!(read(&elapsed), (Kind::Timeout, Delivery::Unknown, false));
}

#[tokio::test]
async fn a_status_error_is_classified_by_its_status() {
    let address = replying("HTTP/1.1 429 No\r\ncontent-length: 0\r\n\r\n").await;
    assert_eq!(read(&reqwest_error(reqwest_client(), address).await), (Kind::RateLimited, Delivery::Refused, false));
}

#[test]
fn a_bad_certificate_stops() {
    let rejected = rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer);
    let failure = Failure::from_error(&io::Error::other(io::Error::new(ErrorKind::InvalidData, rejected)));
    assert_eq!((failure.action, failure.delivery), (Action::Stop, Delivery::NotSent));
}

#[test]
fn a_cause_is_found_however_it_is_wrapped() {
    #[derive(Debug, thiserror::Error)]
    #[error("could not sync")]
    struct Wrapper(#[source] io::Error);

    assert_eq!(read(&Wrapper(io::Error::other(io::Error::from(ErrorKind::ConnectionReset)))), BROKEN);
    let stated = Failure::new(Kind::Overloaded).not_applied();
    assert_eq!(Failure::from_error(&Wrapper(io::Error::other(stated.clone()))), stated);
}

#[test]
fn an_unknown_error_is_not_retried() {
    assert_eq!(Failure::from_error(&io::Error::from(ErrorKind::NotFound)).action, Action::Stop);
    assert_eq!(Failure::from_error(&"timeout".parse::<u8>().unwrap_err()).kind, Kind::Other);
}
