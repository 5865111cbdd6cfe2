//! Whether a refusal plainly blames the request. If it does not, the fault may be the target's, and a fallback may help.

use super::evidence::Evidence;
use super::pattern::Pattern;

/// The account, the plan and the service are no part of a request, whatever else the message mentions.
static THE_TARGET: Pattern = Pattern::any_of(&[
    r"\b(your|this|the|current|free|paid|pro) (\w+ )?(plan|tier|account|organi[sz]ation|workspace|licen[cs]e|trial)\b",
    r"subscri|billing|payment method|quota|\bcredits\b|upgrade|entitle|allowance|maintenance",
]);

static THE_REQUEST: Pattern = Pattern::any_of(&[
    // A part of it, by name or by path.
    r"\b(param(eter)?s?|arguments?|fields?|propert(y|ies)|schema|json|role|signature|prefill|logprobs)\b",
    r"\b(temperature|top [pk]|max ?(\w+ ?)?tokens|\w+ penalty|response format|stop sequences?|stream options)\b",
    r"\b(tools?|function ?(call|response|declaration)s?|thinking|reasoning|effort|cache control|modalit\w+)\b",
    r"\b(images?|audio|mime ?type|media type|base64|content (blocks?|parts?|type))\b",
    r"\b(messages?|contents?|input|prompt|system|text|model|seed|stop|stream|n)['`\x22]?(:| (must|should|cannot|is (required|empty|missing|invalid)))",
    r"\b(user|assistant|system|last|first|final|empty|one) (message|turn)|['`\x22]messages['`\x22]",
    r"[a-z]{3}(\.\d+[.:]|\[\d+\])|previous response",
    // The words of a validator.
    r"must (be (an? (valid|string|number|integer|positive|list|array|object|bool)|one of|less|greater|at |between|non.?empty|positive|[<>])|not be|contain|match|alternate)",
    r"should (be an? valid|match)|['`\x22] is (a )?required|missing required|unrecogni[sz]ed (key|request)|not one of",
    r"invalid ['`\x22]|(invalid|unsupported|unknown|unexpected) (value|type|format|input|key|variant|character|url|body)",
    r"(failed to|could not|cannot|unable to) (parse|deseriali[sz]e|unmarshal|decode)|malformed|validation (error|failed)",
]);

/// Codes that no gateway puts on a fault of its own.
static ITS_CODE: Pattern = Pattern::any_of(&[
    r"graphql|bad.?user.?input|missing.?required|invalid.?(value|type|json|schema|tool|message)|(above|below).(max|min)",
]);

pub(super) fn blames_the_request(evidence: &Evidence) -> bool {
    let text = evidence.text.replace('_', " ");
    evidence.names_parameter
        || ITS_CODE.is_in(&evidence.codes.join("\n").to_ascii_lowercase())
        || (THE_REQUEST.is_in(&text) && !THE_TARGET.is_in(&text))
}

/// Whether the message says that the request's body was not JSON, as it does when the body was cut on its way.
pub(super) fn says_not_json(text: &str) -> bool {
    static NOT_JSON: Pattern = Pattern::any_of(&[
        r"(body|request|payload) (is|was) not valid json|(?m)^not valid json|could not parse the json body",
        r"(invalid|malformed) json (body|in (the )?(request|body))|(?m)^unexpected (eof|end of (json|data|input))",
        r"error parsing the body|failed to (read|parse) (the )?request body( as json: eof|$)",
    ]);
    // JSON's grammar allows half of a surrogate pair, which providers refuse in the same words.
    NOT_JSON.is_in(text) && !text.contains("surrogate")
}
