//! A target's stream as plain events of the client's API, whatever it came as.

use std::io::Write;

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use undaunted::Failure;
use undaunted::dialect::translate::Translator;

use super::exchange::Exchange;
use super::translated::{TranslatedStream, relabel};
use crate::config::Cloud;
use crate::http_client::Body;
use crate::proxy::cloud::aws;
use crate::proxy::cloud::bedrock_client::EVENT_STREAM;
use crate::proxy::headers::{Compression, compression, content_type};
use crate::proxy::reply::broken_gzip;

/// gzip can grow a thousandfold, so only this much is inflated before the limits are checked again.
const GZIP_STEP: usize = 1 << 10;

pub(super) struct Source {
    body: Body,
    /// We ask for no compression, but some gateways apply it all the same.
    gzip: Option<Box<MultiGzDecoder<Vec<u8>>>>,
    /// Compressed bytes that have arrived.
    unread: Bytes,
    bedrock: Option<Box<aws::Decoder>>,
    translated: Option<Box<TranslatedStream>>,
}

impl Source {
    /// Also makes `headers` describe what this gives.
    pub(super) fn new(
        exchange: &Exchange,
        translator: Option<Box<Translator>>,
        headers: &mut HeaderMap,
        body: Body,
    ) -> Self {
        let gzip = (compression(headers) == Compression::Gzip).then(|| Box::new(MultiGzDecoder::new(Vec::new())));
        let bedrock = content_type(headers).starts_with(EVENT_STREAM).then(|| Box::new(aws::Decoder::new()));
        let translated = translator.map(|translator| Box::new(TranslatedStream::new(exchange, translator)));
        if bedrock.is_some() || translated.is_some() || exchange.call.meaning.cloud == Some(Cloud::Bedrock) {
            relabel(headers, "text/event-stream");
        } else if gzip.is_some() {
            headers.remove(CONTENT_ENCODING);
        }
        headers.remove(CONTENT_LENGTH);
        Self { body, gzip, unread: Bytes::new(), bedrock, translated }
    }

    pub(super) async fn next(&mut self, exchange: &Exchange) -> Result<Option<Bytes>, Failure> {
        if let Some(ending) = self.translated.as_ref().and_then(|translated| translated.ending()) {
            return ending.map(|()| None);
        }
        let next = match (self.next_inflated().await, &mut self.bedrock) {
            (Ok(Some(frames)), Some(bedrock)) => bedrock.decode(&frames).map(|events| Some(events.into())),
            (next, _) => next,
        };
        match &mut self.translated {
            Some(translated) => Ok(Some(Box::pin(translated.pass(exchange, next)).await)),
            None => next,
        }
    }

    async fn next_inflated(&mut self) -> Result<Option<Bytes>, Failure> {
        let Some(gzip) = &mut self.gzip else { return Ok(self.body.next_chunk().await?) };
        if self.unread.is_empty() {
            // A missing trailer is no matter, since the events say whether the answer is whole.
            let Some(chunk) = self.body.next_chunk().await? else { return Ok(None) };
            self.unread = chunk;
        }
        let step = self.unread.split_to(self.unread.len().min(GZIP_STEP));
        gzip.write_all(&step).and_then(|()| gzip.flush()).map_err(broken_gzip)?;
        Ok(Some(std::mem::take(gzip.get_mut()).into()))
    }
}
