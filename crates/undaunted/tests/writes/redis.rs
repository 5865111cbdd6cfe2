//! What is particular to Redis.

use std::future::ready;
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use undaunted::ledger::Refusal;
use undaunted::store::Store;
use undaunted::{Failure, Kind};

use crate::support::redis::{DURABLE, RedisServer};
use crate::support::*;

#[tokio::test]
async fn writes_are_refused_while_redis_is_lost_and_remembered_when_it_is_back() {
    let Some(mut ledger) = Ledger::redis() else { return };
    let (bank, executor) = (Bank::default(), ledger.executor());
    bank.pay(&executor, keyed()).await.unwrap();

    ledger.server.as_mut().unwrap().kill();
    let error = bank.pay(&executor, derived()).await.unwrap_err();
    assert!(matches!(error.refusal(), Some(Refusal::Unrecorded { .. })) && !error.is_unknown(), "{error}");

    assert!(ledger.server.as_mut().unwrap().launch());
    assert_eq!(bank.pay(&executor, keyed()).await.unwrap(), "receipt 1");
}

#[tokio::test]
async fn a_restart_between_writes_goes_unnoticed() {
    let Some(mut ledger) = Ledger::redis() else { return };
    let (bank, executor) = (Bank::default(), ledger.executor());
    bank.pay(&executor, derived()).await.unwrap();
    let server = ledger.server.as_mut().unwrap();
    server.kill();
    assert!(server.launch());
    assert_eq!(bank.pay(&executor, derived()).await.unwrap(), "receipt 2");
}

#[tokio::test]
async fn a_result_that_cannot_be_recorded_still_reaches_its_caller_and_is_not_repeated() {
    let Some(mut ledger) = Ledger::redis() else { return };
    let (bank, executor, server) = (Bank::default(), ledger.executor(), ledger.server.as_mut().unwrap());
    let answer = executor.write(keyed()).run(|attempt| {
        server.kill();
        ready(Charge::Ok(bank.charge(&attempt)))
    });
    assert_eq!(answer.await.unwrap(), "receipt 1");
    assert!(server.launch());
    assert!(bank.pay(&executor, keyed()).await.unwrap_err().is_unknown());
}

#[test]
fn a_retry_is_not_sent_once_redis_is_lost() {
    let Some(mut ledger) = Ledger::redis() else { return };
    let error = ledger.executor().write(keyed()).run_blocking(|_| {
        ledger.server.as_mut().unwrap().kill();
        Charge::Err(Failure::new(Kind::Overloaded).not_applied())
    });
    let error = error.unwrap_err();
    assert!(matches!(error.refusal(), Some(Refusal::Unrecorded { .. })), "{error}");
    assert_eq!(error.report().attempt_count(), 1);
}

/// An address whose new connections lead to whichever port is current, as a primary's name does.
fn switchboard(port: Arc<AtomicU16>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", port.load(Ordering::SeqCst))).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    url
}

#[tokio::test]
async fn no_write_is_refused_after_a_failover_leaves_the_old_primary_read_only() {
    let Some((old, new)) = RedisServer::start(DURABLE).zip(RedisServer::start(DURABLE)) else { return };
    let port = Arc::new(AtomicU16::new(old.port));
    let (bank, executor) =
        (Bank::default(), Ledger::memory().executor().store(Store::open(switchboard(port.clone())).unwrap()));
    let crowd = || futures_util::future::try_join_all((0..32).map(|n| bank.pay(&executor, derived().with_scope([n]))));
    crowd().await.unwrap();

    let mut demoted = ::redis::Client::open(old.url()).unwrap().get_connection().unwrap();
    ::redis::cmd("REPLICAOF").arg("127.0.0.1").arg(new.port).exec(&mut demoted).unwrap();
    port.store(new.port, Ordering::SeqCst);
    bank.pay(&executor, derived()).await.unwrap();
    crowd().await.unwrap();
    let errors: ::redis::InfoDict = ::redis::cmd("INFO").arg("errorstats").query(&mut demoted).unwrap();
    assert_eq!(errors.get::<String>("errorstat_READONLY").as_deref(), Some("count=1"));
}

#[test]
fn settings_that_could_forget_a_write_are_warned_of() {
    let evicting = [DURABLE, &["--maxmemory", "64mb", "--maxmemory-policy", "volatile-lru"]].concat();
    let cases = [
        (DURABLE, None),
        (&[], Some("appendonly yes")),
        (&["--appendonly", "yes"], Some("appendfsync always")),
        (&evicting, Some("noeviction")),
    ];
    for (arguments, advice) in cases {
        let Some(server) = RedisServer::start(arguments) else { return };
        let warnings = Store::open(server.url()).unwrap().warnings().unwrap();
        assert_eq!(warnings.len(), advice.iter().len(), "{warnings:?}");
        assert!(advice.is_none_or(|advice| warnings[0].contains(advice)), "{warnings:?}");
    }
}

#[tokio::test]
async fn no_message_holds_the_password() {
    let Some(server) = RedisServer::start(&["--requirepass", "hunter2"]) else { return };
    let mut told = Store::open("redis://:hunter2@127.0.0.1:port").unwrap_err().to_string();
    told += &Store::open("postgres://ann:hunter2@127.0.0.1").unwrap_err().to_string();
    for (password, is_sent) in [("hunter2", true), ("hunter2-mistyped", false)] {
        let store = Store::open(format!("redis://:{password}@127.0.0.1:{}/3", server.port)).unwrap();
        let error = Bank::default().lose_reply(&Ledger::memory().executor().store(store.clone()), keyed()).await;
        assert_eq!(error.is_unknown(), is_sent, "{error}");
        told += &format!("{store} {store:?} {error} {error:?} {}", error.for_model());
    }
    assert!(!told.contains("hunter2") && told.contains(&format!("--store {}/3", server.url())), "{told}");
}

#[test]
fn a_missing_password_and_a_silent_server_are_explained() {
    let Some(server) = RedisServer::start(&["--requirepass", "hunter2"]) else { return };
    let error = Store::open(server.url()).unwrap().pending().unwrap_err().to_string();
    assert!(error.contains("put that in UNDAUNTED_REDIS_PASSWORD"), "{error}");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let error = Store::open(format!("redis://{}", silent.local_addr().unwrap())).unwrap().pending().unwrap_err();
    assert!(error.to_string().contains("did not answer in time"), "{error}");
}

#[tokio::test]
async fn a_ledger_from_a_newer_release_is_refused() {
    let Some(ledger) = Ledger::redis() else { return };
    let mut connection = ::redis::Client::open(&*ledger.location).unwrap().get_connection().unwrap();
    ::redis::cmd("SET").arg("undaunted:{ledger}:format").arg(2).exec(&mut connection).unwrap();
    let error = Bank::default().pay(&ledger.executor(), keyed()).await.unwrap_err();
    assert!(error.to_string().contains("a newer release"), "{error}");
}

#[test]
fn tls_is_spoken_and_a_certificate_that_nobody_vouches_for_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let [key, certificate] = ["key", "certificate"].map(|name| directory.path().join(name).display().to_string());
    let request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost";
    let made = Command::new("openssl").args(request.split(' ')).args(["-keyout", &key, "-out", &certificate]).output();
    assert!(made.unwrap().status.success());
    let tls = ["--port", "0", "--tls-port", "{port}", "--tls-auth-clients", "no"];
    let Some(server) =
        RedisServer::start(&[&tls[..], &["--tls-key-file", &key, "--tls-cert-file", &certificate]].concat())
    else {
        return;
    };
    let store = Store::open(format!("rediss://127.0.0.1:{}", server.port)).unwrap();
    // On a loaded machine, an unoptimised build can run out of time while reading the root certificates.
    let mut errors = (0..5).map(|_| store.pending().unwrap_err().to_string());
    let error = errors.find(|error| !error.contains("in time")).unwrap();
    assert!(error.contains("certificate"), "{error}");
}
