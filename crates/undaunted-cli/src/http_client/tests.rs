use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Full};
use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinHandle;
use undaunted::failure::Circumstance;
use undaunted::{Action, Delivery, Failure, Kind};

use super::client::{HttpClient, STREAMS_PER_CONNECTION};

/// Answers one request with `reply` and closes. Returns its address, and the head that it received.
async fn answer_once(reply: &'static str) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let head = tokio::spawn(async move {
        let mut socket = BufReader::new(listener.accept().await.unwrap().0);
        let mut head = String::new();
        while socket.read_line(&mut head).await.unwrap() > 2 {}
        socket.write_all(reply.as_bytes()).await.unwrap();
        head
    });
    (address, head)
}

/// An address that refuses connections for as long as the socket is kept.
fn refusing() -> (String, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (socket.local_addr().unwrap().to_string(), socket)
}

fn get(url: String) -> Request<Full<Bytes>> {
    Request::get(url).body(Full::default()).unwrap()
}

const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";

#[tokio::test]
async fn a_refused_connection_is_not_sent_and_may_be_a_typo() {
    let (address, _socket) = refusing();
    let error = HttpClient::direct().send(get(format!("http://{address}/?key=secret"))).await.unwrap_err();
    let failure = error.failure();
    assert_eq!((failure.kind, failure.delivery), (Kind::Network, Delivery::NotSent));
    assert!(failure.is(Circumstance::Unreachable));
    assert!(error.to_string().contains("refused") && !error.to_string().contains("secret"), "{error}");
    assert_eq!(Failure::from_error(&error), failure);
}

#[tokio::test]
async fn a_request_with_no_reply_may_have_been_delivered() {
    let (address, _) = answer_once("").await;
    let failure = HttpClient::direct().send(get(format!("http://{address}/"))).await.unwrap_err().failure();
    assert_eq!((failure.kind, failure.action, failure.delivery), (Kind::Network, Action::Retry, Delivery::Unknown));
}

#[tokio::test]
async fn half_a_body_is_a_network_failure() {
    let (address, _) = answer_once("HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\nhalf").await;
    let response = HttpClient::direct().send(get(format!("http://{address}/"))).await.unwrap();
    let failure = response.into_body().collect().await.unwrap_err().failure();
    assert_eq!((failure.kind, failure.delivery), (Kind::Network, Delivery::Unknown));
}

#[tokio::test]
async fn a_redirect_is_returned_and_not_followed() {
    let (address, _) = answer_once("HTTP/1.1 307 Moved\r\nlocation: /elsewhere\r\ncontent-length: 0\r\n\r\n").await;
    let response = HttpClient::direct().send(get(format!("http://{address}/"))).await.unwrap();
    assert_eq!(response.status(), 307);
}

#[tokio::test]
async fn plain_http_is_forwarded_by_the_proxy_with_its_credentials() {
    let ((proxy, head), (target, _socket)) = (answer_once(OK).await, refusing());
    let client = HttpClient::through(Matcher::builder().http(format!("http://me:pw@{proxy}")).build());
    client.send(get(format!("http://{target}/v1"))).await.unwrap();
    let head = head.await.unwrap();
    assert!(head.starts_with(&format!("GET http://{target}/v1 HTTP/1.1")), "{head}");
    assert!(head.contains("proxy-authorization: Basic bWU6cHc="), "{head}");
}

#[tokio::test]
async fn a_host_in_no_proxy_is_reached_directly_without_the_proxys_credentials() {
    let ((target, head), (proxy, _socket)) = (answer_once(OK).await, refusing());
    let client = HttpClient::through(Matcher::builder().all(format!("http://me:pw@{proxy}")).no("127.0.0.1").build());
    client.send(get(format!("http://{target}/v1"))).await.unwrap();
    let head = head.await.unwrap();
    assert!(head.starts_with("GET /v1 ") && !head.contains("proxy-authorization"), "{head}");
}

#[tokio::test]
async fn a_socks_proxy_is_refused_and_not_bypassed() {
    let ((proxy, _proxy), (target, _)) = (refusing(), answer_once(OK).await);
    let client = HttpClient::through(Matcher::builder().all(format!("socks5://{proxy}")).build());
    let error = client.send(get(format!("http://{target}/"))).await.unwrap_err();
    assert_eq!(error.failure().action, Action::Stop);
    assert!(error.to_string().contains("socks5"), "{error}");
}

#[test]
fn calls_beyond_one_connections_streams_get_another_pool_until_there_is_room_again() {
    let client = HttpClient::direct();
    let mut calls: Vec<_> = (0..STREAMS_PER_CONNECTION).map(|_| client.tls_pool_with_room()).collect();
    assert!(calls.iter().all(|pool| Arc::ptr_eq(pool, &calls[0])));
    assert!(!Arc::ptr_eq(&client.tls_pool_with_room(), &calls[0]));
    calls.pop();
    assert!(Arc::ptr_eq(&client.tls_pool_with_room(), &calls[0]));
}
