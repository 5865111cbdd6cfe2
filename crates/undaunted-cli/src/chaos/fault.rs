//! The faults, and the text that says how often each should strike.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// What can be done to one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// A 429 with a wait hint.
    RateLimit { retry_after: Duration },
    /// A 503.
    Unavailable,
    /// Silence, and then a dropped connection.
    Hang { length: Duration },
    /// The request goes through, and its response breaks off.
    Cut,
    /// A 503 for this request and for all that follow it to the same target.
    Outage { length: Duration },
}

/// Each fault's name, its usual share of requests, and its usual form.
const FAULTS: [(&str, f64, Fault); 5] = [
    // A hint pauses every caller, and these strike at any rate, so a long one would bring a busy agent to a crawl.
    ("429", 0.1, Fault::RateLimit { retry_after: Duration::from_millis(100) }),
    ("503", 0.1, Fault::Unavailable),
    ("hang", 0.02, Fault::Hang { length: Duration::from_secs(15) }),
    ("cut", 0.05, Fault::Cut),
    ("outage", 0.01, Fault::Outage { length: Duration::from_secs(20) }),
];

/// Faults, each with the share of requests that it strikes.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Mix(Vec<Ingredient>);

#[derive(Debug, Clone, PartialEq)]
struct Ingredient {
    name: &'static str,
    share: f64,
    fault: Fault,
}

impl Fault {
    fn duration_mut(&mut self) -> Option<&mut Duration> {
        match self {
            Self::RateLimit { retry_after } => Some(retry_after),
            Self::Hang { length } | Self::Outage { length } => Some(length),
            Self::Unavailable | Self::Cut => None,
        }
    }
}

impl Mix {
    /// The fault for a `roll` drawn evenly from 0 to 1.
    pub(super) fn pick(&self, mut roll: f64) -> Option<Fault> {
        self.0.iter().find_map(|ingredient| {
            roll -= ingredient.share;
            (roll < 0.0).then_some(ingredient.fault)
        })
    }
}

impl FromStr for Mix {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ingredients = text.split(',').map(str::parse).collect::<Result<Vec<Ingredient>, _>>()?;
        let total: f64 = ingredients.iter().map(|ingredient| ingredient.share).sum();
        // Decimal shares that add up to 1 on paper can pass it by a rounding error.
        if total > 1.0 + 1e-9 {
            return Err(format!("the shares add up to {total:.2}, and a request can meet only one fault"));
        }
        Ok(Self(ingredients))
    }
}

impl FromStr for Ingredient {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.splitn(3, ['=', ':']).map(str::trim);
        let given = parts.next().unwrap_or_default();
        let Some((name, mut share, mut fault)) = FAULTS.into_iter().find(|(name, ..)| *name == given) else {
            return Err(format!("`{given}` is not a fault; choose from {}", FAULTS.map(|(name, ..)| name).join(", ")));
        };
        if let Some(given) = parts.next() {
            share = given
                .parse()
                .ok()
                .filter(|share| (0.0..=1.0).contains(share))
                .ok_or_else(|| format!("the share for {name} must be a number from 0 to 1, not `{given}`"))?;
        }
        if let Some(given) = parts.next() {
            let duration = fault.duration_mut().ok_or_else(|| format!("{name} takes no duration"))?;
            *duration = humantime::parse_duration(given).map_err(|error| format!("`{given}`: {error}"))?;
        }
        Ok(Self { name, share, fault })
    }
}

impl fmt::Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, &Ingredient { name, share, mut fault }) in self.0.iter().enumerate() {
            write!(f, "{}{name}={share}", if index == 0 { "" } else { "," })?;
            if let Some(duration) = fault.duration_mut() {
                // Without spaces, so that it can be pasted into a shell.
                write!(f, ":{}", humantime::format_duration(*duration).to_string().replace(' ', ""))?;
            }
        }
        Ok(())
    }
}
