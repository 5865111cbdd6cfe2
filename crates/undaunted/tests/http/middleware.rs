//! The reqwest middleware, and `error_for_status`.

use std::time::Duration;

use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use undaunted::gate::Gates;
use undaunted::http::{BoxError, Repeat, Resilience, StatusError, error_for_status};
use undaunted::{Error, Failure, Kind, Outcome, Report};

use crate::server::*;

fn plain_client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

fn client(resilience: Resilience) -> ClientWithMiddleware {
    ClientBuilder::new(plain_client()).with(resilience).build()
}

fn is_unknown(error: &reqwest_middleware::Error) -> bool {
    matches!(error, reqwest_middleware::Error::Middleware(error) if error.downcast_ref::<Error<BoxError>>().unwrap().is_unknown())
}

#[tokio::test]
async fn a_get_is_retried_and_its_response_is_unchanged() {
    let server = Server::start(&[LOST, &reply(503, "", ""), &reply(200, "x-kept: yes\r\n", "sunny")]).await;
    let url = format!("{}/oslo?units=c", server.url);
    let response = client(Resilience::new(quick())).get(&url).send().await.unwrap();
    assert_eq!((response.url().as_str(), response.content_length()), (url.as_str(), Some(5)));
    assert_eq!(response.headers()["x-kept"], "yes");
    assert_eq!(response.text().await.unwrap(), "sunny");
}

#[tokio::test]
async fn the_body_of_an_error_decides_and_still_reaches_the_caller() {
    let body = r#"{"error": {"code": "insufficient_quota"}}"#;
    let server = Server::start(&[&reply(429, "", body)]).await;
    let response = client(Resilience::new(quick())).get(&server.url).send().await.unwrap();
    assert_eq!((response.text().await.unwrap().as_str(), server.bodies().len()), (body, 1));
}

#[tokio::test]
async fn a_post_whose_reply_is_lost_is_sent_once_unless_declared_safe() {
    let (server, client) = (Server::start(&[LOST]).await, client(Resilience::new(quick())));
    assert!(is_unknown(&client.post(&server.url).body("pay").send().await.unwrap_err()));
    assert!(
        client.post(&server.url).body("search").with_extension(Repeat::Safe).send().await.unwrap_err().is_request()
    );
    assert_eq!(server.bodies(), ["pay", "search", "search", "search"]);
}

#[tokio::test]
async fn a_failure_after_a_redirect_does_not_repeat_the_write() {
    let see_other = |url: &str| reply(303, &format!("location: {url}/receipt\r\n"), "");
    let (throttled, (_socket, dead)) = (Server::start(&[&reply(429, "", "")]).await, dead_port());
    let shop = Server::start(&[&see_other(&throttled.url), &see_other(&dead)]).await;
    let client = client(Resilience::new(quick()));

    let response = client.post(&shop.url).body("first").send().await.unwrap();
    assert_eq!(response.extensions().get::<Report>().unwrap().outcome, Outcome::Unknown);
    assert!(is_unknown(&client.post(&shop.url).body("second").send().await.unwrap_err()));
    assert_eq!(shop.bodies(), ["first", "second"]);
}

#[tokio::test]
async fn without_redirects_a_write_that_cannot_connect_fails_with_reqwests_own_error() {
    let (_socket, url) = dead_port();
    let direct = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let client = ClientBuilder::new(direct).with(Resilience::new(quick()).without_redirects()).build();
    assert!(client.post(url).send().await.unwrap_err().is_connect());
}

#[tokio::test]
async fn clients_with_the_same_gates_obey_each_others_pauses() {
    let headers = "retry-after: 300\r\nx-ratelimit-limit-requests: 10\r\nx-ratelimit-remaining-requests: 0\r\n";
    let (server, gates) = (Server::start(&[&reply(429, headers, "")]).await, Gates::new());
    let [first, second] = [(); 2].map(|()| client(Resilience::new(quick()).with_gates(gates.clone())));
    assert_eq!(first.get(&server.url).send().await.unwrap().status(), 429);
    assert!(second.get(&server.url).send().await.unwrap_err().is_middleware());
    assert_eq!(server.bodies().len(), 1);
}

#[tokio::test]
async fn a_streamed_body_is_sent_once() {
    let server = Server::start(&[&reply(503, "", "")]).await;
    let body = reqwest::Body::wrap(http_body_util::Full::new(bytes::Bytes::from("upload")));
    assert_eq!(client(Resilience::new(quick())).put(&server.url).body(body).send().await.unwrap().status(), 503);
    assert_eq!(server.bodies(), ["upload"]);
}

#[tokio::test]
async fn error_for_status_keeps_the_hint_and_the_body() {
    let server = Server::start(&[&reply(429, "retry-after: 7\r\n", "slow down")]).await;
    let error = error_for_status(plain_client().get(&server.url).send().await.unwrap()).await.unwrap_err();
    let failure = Failure::from_error(&*error);
    assert_eq!((failure.kind, failure.wait_hint), (Kind::RateLimited, Some(Duration::from_secs(7))));
    assert_eq!(error.downcast_ref::<StatusError>().unwrap().body, "slow down");
}
