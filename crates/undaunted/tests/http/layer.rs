//! The tower layer over hyper's client.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tower::{Layer, ServiceExt};
use undaunted::http::{BoxError, ReadAhead, Repeat, Resilience};
use undaunted::{Error, Outcome, Report, Settings};

use crate::server::*;

async fn send(
    layer: &Resilience,
    method: Method,
    url: &str,
    repeat: Option<Repeat>,
) -> Result<Response<ReadAhead<Incoming>>, Error<BoxError>> {
    let mut request = Request::builder().method(method).uri(url).body(Full::new(Bytes::from("order"))).unwrap();
    if let Some(repeat) = repeat {
        request.extensions_mut().insert(repeat);
    }
    layer.layer(Client::builder(TokioExecutor::new()).build_http()).oneshot(request).await
}

#[tokio::test]
async fn an_idempotent_request_is_retried_through_errors_and_a_cut_body() {
    let whole = reply(200, "", "whole");
    let server = Server::start(&[&reply(503, "", ""), &whole[..whole.len() - 2], &whole]).await;
    let response = send(&Resilience::new(quick()), Method::PUT, &server.url, None).await.unwrap();
    assert_eq!(response.extensions().get::<Report>().unwrap().attempt_count(), 3);
    assert_eq!(response.collect().await.unwrap().to_bytes(), "whole");
    assert_eq!(server.bodies(), ["order"; 3]);
}

#[tokio::test]
async fn half_a_body_times_out() {
    let server = Server::start(&[&reply(200, "", "half and half").replace("and half", STALL)]).await;
    let policy = quick().with(&Settings::new().timeout(Duration::from_millis(50))).unwrap();
    let error = send(&Resilience::new(policy), Method::GET, &server.url, None).await.unwrap_err();
    assert_eq!((error.report().attempt_count(), error.failure().unwrap().kind), (3, undaunted::Kind::Timeout));
}

#[tokio::test]
async fn a_stream_is_handed_over_as_it_comes() {
    let server =
        Server::start(&[&format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n{STALL}")]).await;
    let mut response = send(&Resilience::new(quick()), Method::GET, &server.url, None).await.unwrap();
    assert_eq!(response.frame().await.unwrap().unwrap().into_data().unwrap(), "hi");
}

#[tokio::test]
async fn a_write_of_unknown_delivery_is_not_sent_again() {
    for method in [Method::POST, Method::PATCH] {
        let server = Server::start(&[LOST, &reply(502, "", "bad gateway")]).await;
        let layer = Resilience::new(quick());
        assert!(send(&layer, method.clone(), &server.url, None).await.unwrap_err().is_unknown());
        let response = send(&layer, method, &server.url, None).await.unwrap();
        assert_eq!(
            (response.status().as_u16(), response.extensions().get::<Report>().unwrap().outcome),
            (502, Outcome::Unknown)
        );
        assert_eq!(server.bodies().len(), 2);
    }
}

#[tokio::test]
async fn a_write_that_was_refused_or_never_sent_is_retried() {
    let server = Server::start(&[&reply(429, "", ""), &reply(201, "", "")]).await;
    assert_eq!(send(&Resilience::new(quick()), Method::POST, &server.url, None).await.unwrap().status(), 201);

    let (_socket, url) = dead_port();
    let error =
        send(&Resilience::new(quick()), Method::POST, &format!("{url}/pay?key=secret"), None).await.unwrap_err();
    assert_eq!((error.report().attempt_count(), error.is_unknown()), (3, false));
    assert!(error.to_string().contains(&url) && !error.to_string().contains("secret"), "{error}");
}

#[tokio::test]
async fn a_post_declared_safe_or_deduplicated_is_sent_again() {
    let by_default = Resilience::new(quick()).posts_are(Repeat::Safe);
    for (layer, repeat) in [(by_default, None), (Resilience::new(quick()), Some(Repeat::Deduplicated))] {
        let server = Server::start(&[LOST, &reply(200, "", "")]).await;
        assert_eq!(send(&layer, Method::POST, &server.url, repeat).await.unwrap().status(), 200);
    }
}
