//! The ways in which providers say the same few things. A provider's new wording is one more pattern here.
//!
//! They are matched against lower-case text in which `_` has become a space. Chinese is here because many providers
//! and gateways answer in it whatever the request's language.

pub(super) const THROTTLED: &[&str] = &[
    r"rate.?limit(s| has been| was| is)? (exceeded|reached|hit)",
    r"(exceeded|reached|hit) (\w+ ){0,3}rate.?limit",
    r"rate.?limited|too many (concurrent |parallel )?requests|request was throttled|abuse detection",
    r"concurren\w+ (request )?limit|请求过于频繁|速率限制|并发数?过高",
];

/// A bucket that gives its running count refills bit by bit, even if it is a daily one.
pub(super) const REFILLS: &str = r"used:? ~?\d+, requested|\((rpd|tpd)\)";

/// Shows a throttle even under the code for no credit, which Alibaba's borrows.
pub(super) const ONLY_A_THROTTLE: &[&str] = &[
    r"#(token|rate)-limit|allocated quota exceeded",
    r"(tokens|requests) per (min|sec)|per.(minute|second) (\w+ )?(quota|limit)|\b[rt]pm\b",
];

pub(super) const SHORT_THROTTLE: &[&str] = &[
    r"resource exhausted|ai\.google\.dev|retry in \d|#token-limit|concurren",
    r"(again|resets?) (in|after) [\d.]+ ?(ms|s|sec)",
];

pub(super) const NO_CREDIT: &[&str] = &[
    r"(credit|account) balance|insufficient (\w+ )?(balance|credits?|funds|quota)|(positive|negative|zero) balance",
    r"balance (is |was |has been )?(too low|insuff|not enough|exhausted|depleted)",
    r"(out of|no|any|enough|more|all available) (\w+ )?credits|out of (\w+ ){0,2}(quota|funds|balance)",
    r"credits? (are |is |have been |has been )?(depleted|exhausted|used|expired)|(exceeded|depleted) .{0,30}credits",
    r"spend(ing)? (limit|cap)|billing (hard )?limit|hard billing limit|api usage limits?",
    r"budget (has been |is |limit )?(exceeded|exhausted|reached)|exceeded (\w+ )?budget",
    r"(key|credit) limit exceeded|requires billing|payment (is )?required|arrear|overdue|past due|unpaid",
    r"please (recharge|top.?up)|余额不足|额度不足|额度已?(用尽|用完|耗尽)|欠费|请充值",
];

pub(super) const PLAN_SPENT: &[&str] = &[
    r"exceeded your (current )?quota|usage (limit|cap)|out of (\w+ )?usage",
    r"(quota|allowance|allocation|free tier)( \S+){0,6} (exhausted|used up|depleted)|used up (\w+ ){0,4}(quota|alloc)",
    r"(plan|subscription|trial|package)( \w+){0,2} (expired|ended|lapsed)",
    r"(no|not have an?|need an?|requires? an?) (active |valid |paid )?(\w+ )?subscription|no active plan",
    r"((daily|weekly|monthly|\d.hour) (\w+ ){0,2}|plan )(limit|quota|cap)\b|使用上限|套餐已到期",
];

pub(super) const NOT_ENTITLED: &[&str] = &[
    r"(plan|subscription|tier) does not (\w+ )?(include|support|allow)|not (available|included) (on|in) (\w+ ){1,2}(plan|tier)",
    r"(not (allowed|authori[sz]ed) to (access|use)|not have access to) (\w+ )?model",
];

pub(super) const BUSY: &[&str] = &[
    r"overloaded|high (demand|traffic|load)|heavy load|(server|service|model|system)s? (is |are )?(too )?busy",
    r"(at|over|no|insufficient|out of) capacity|capacity (exceeded|exhausted)|(service|temporarily) unavailable",
    r"is (still |currently )?(loading|warming up|starting up)|loading model|degraded function|queue is full",
    r"no (healthy|available) (upstream|instance|worker|replica|slot)|负载已饱和|繁忙|暂时(无法使用|不可用)|访问量过大",
];

pub(super) const TOO_LONG: &[&str] = &[
    r"(exceed|longer than|greater than|larger than|over(flow)?s? ).{0,60}context.(length|window|size|limit)",
    r"context.(length|window|size|limit).{0,40}(exceed|overflow|too (long|small)|is only|of only|is full)",
    r"max(imum)? (context|prompt|input|sequence|model|seq) len|(maximum|model's) context (window|size)",
    r"(prompt|input|conversation|messages|context)( size| length| text)?( is| was| are)? too (long|large|big)",
    r"(request|payload)( body| size)?( is| was)? too (long|large|big)",
    r"(prompt|input) (token count|tokens|length|size).{0,60}(exceed|limit of|only supports)",
    r"(prompt|input|total (message )?tokens)( \S+){0,4} exceed\w* .{0,40}(max|limit|length)",
    r"too many (input |prompt |total text )?(tokens|bytes)|token limit (exceeded|reached)",
    r"exceed\w* (\w+ ){0,3}token limit|(payload|request|body) size exceeds|reduce the length of the",
    r"configured context size|maximum allowed input length|tokens in request more than|entity too large",
    r"tokens in the prompt exceeds|range of input length|context overflow|maximum number of input tokens",
    r"max tokens must be at least 1, got -|tokens \+ .max new tokens. must be|must have less than \d+ tokens",
    r"(上下文|输入|prompt).{0,12}(超长|过长|超过|超出)",
];

pub(super) const BLOCKED: &[&str] = &[
    r"content (management |filtering )?polic|usage polic|content exists risk|safety (reasons|system|filter|check\b|polic)",
    r"(was|been) flagged|flagged (for|as|by)|blocked by (\w+ ){0,2}(filter|guardrail)|violated (\w+ )?guardrail",
    r"(inappropriate|prohibited|harmful|unsafe|sensitive|illegal|disallowed) ?(content|words?|information)",
    r"content (filter|moderation|safety|security)|(by|failed) (\w+ )?moderation|\bnsfw\b|considered high risk",
    r"(input|output|text|image) (is |new )sensitive|violat\w+ (\w+ ){0,3}(polic|guidelines)|policy ?violation",
    r"敏感|违规|内容安全|不安全",
];

pub(super) const BAD_KEY: &[&str] = &[
    r"(invalid|incorrect|missing|expired|wrong|no) (x-)?(api.?key|(access|auth\w*|bearer) token)",
    r"(api.?key|(access|auth\w*|bearer) token) (is |has |was |has been )?(not valid|invalid|expired|missing|revoked)",
    r"security token.{0,40}(invalid|expired)|(bad|invalid) credentials|authentication (failed|fails)",
    r"not authenticated|reported as leaked|无效的令牌",
];

pub(super) const WRONG_REGION: &[&str] = &[
    r"(location|region|country|territory) (is )?not supported|unsupported (countr|region|location)",
    r"(not |un)(available|supported) in your (country|region|location)",
];

pub(super) const NO_SUCH_MODEL: &[&str] = &[
    r"\bmodel:?( \S+)? (was |is |does )?not (found|exist)|model identifier is invalid|not a valid model",
    r"(unknown|invalid|unsupported|no such) model( name| id)?($|[:.\n]| [`'\x22])",
    r"\bmodel( \S+)? (has been|was|is) (decommissioned|deprecated|retired|no longer (available|supported))",
    r"\bmodel( \S+)? is not supported($|[.\n])|no models? loaded|no available channel|无可用渠道|模型不存在",
];

/// A gateway or a local server that met a fault of its own, and answered with a 4xx.
pub(super) const SERVERS_FAULT: &[&str] = &[
    r"upstream (request|connection) (failed|error|timed out)|failed to get (a )?response from|internal server error",
    r"model (has )?crashed|model (is |was )?unloaded",
];

/// A 5xx that the same request will always get here.
pub(super) const NEVER_MENDS: &[&str] = &[
    r"requires more system memory|jinja|chat template|roles must alternate",
    r"(unknown|unsupported) (model )?architecture|\bmmproj\b|does not support (tools|images|vision|function|chat)",
    r"(input|tools?|images?|vision|parameter|role) (is |are )?not supported|(unknown|unsupported) param",
];
