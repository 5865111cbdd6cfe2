//! WebSockets. The handshake is a call like any other; after it, bytes are copied unread.

use bytes::Bytes;
use http::response::Parts;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use undaunted::{Failure, Kind};

use super::{Call, Ended, Words};
use crate::proxy::headers::add_websocket_upgrade;
use crate::proxy::reply::Reply;

impl Call {
    pub(super) fn tunnel(&mut self, mut head: Parts) -> Ended {
        let Some((client, target)) = self.upgrade.take().zip(head.extensions.remove::<OnUpgrade>()) else {
            return Failure::new(Kind::Other).with_reason("the target switched protocols unasked").into();
        };
        self.shared.tasks.spawn(self.shared.stop.clone().run_until_cancelled_owned(async move {
            if let Ok((client, target)) = tokio::try_join!(client, target) {
                // However one side ends, the other learns of it by being closed.
                let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(target)).await;
            }
        }));
        add_websocket_upgrade(&mut head.headers);
        let reply = Reply { status: head.status, headers: head.headers, body: Bytes::new() };
        Ended { failure: None, words: Some(Words::Reply(reply)) }
    }
}
