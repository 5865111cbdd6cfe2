//! WebSockets. The handshake is a call like any other; after it, bytes are copied unread.

use bytes::Bytes;
use http::response::Parts;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use undaunted::{Failure, Kind};

use super::context::Call;
use super::exchange::{Ended, Output};
use crate::proxy::headers::add_websocket_upgrade;
use crate::proxy::reply::Reply;

pub(super) fn open(call: &Call, mut head: Parts) -> Result<Ended, Failure> {
    let Some((client, target)) = call.inbound.upgrade.clone().zip(head.extensions.remove::<OnUpgrade>()) else {
        return Err(Failure::new(Kind::Other).with_reason("the target switched protocols unasked"));
    };
    call.shared.tasks.spawn(call.shared.stop.clone().run_until_cancelled_owned(async move {
        if let Ok((client, target)) = tokio::try_join!(client, target) {
            // However one side ends, the other learns of it by being closed.
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(target)).await;
        }
    }));
    add_websocket_upgrade(&mut head.headers);
    Ok(Ended::success(Output::Reply(Reply { status: head.status, headers: head.headers, body: Bytes::new() })))
}
