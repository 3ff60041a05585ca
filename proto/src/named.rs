//! Enums that are written as names, and can carry a name that this version doesn't list.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

#[derive(Debug, thiserror::Error)]
#[error("unknown value `{value}`; expected one of: {}", expected.join(", "))]
pub struct UnknownValue {
    pub value: String,
    pub expected: &'static [&'static str],
}

/// A lower-case letter, then up to 31 letters, digits, `_` or `-`. It is safe in a page, a terminal and a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(pub(crate) &'static str);

impl Name {
    /// Names are never freed, so a process keeps only this many.
    const MOST: usize = 4096;

    /// None for a text that is no name, and for a new name once the process holds the most that it may.
    pub fn new(text: &str) -> Option<Self> {
        static SEEN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        Self::among(&mut SEEN.lock().unwrap_or_else(PoisonError::into_inner), text)
    }

    fn among(seen: &mut BTreeSet<&'static str>, text: &str) -> Option<Self> {
        if !seen.contains(text) && seen.len() < Self::MOST && Self::is_valid(text) {
            seen.insert(Box::leak(text.into()));
        }
        seen.get(text).copied().map(Self)
    }

    pub(crate) const fn is_valid(text: &str) -> bool {
        let mut rest = text.as_bytes();
        while let [head @ .., b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'] = rest {
            rest = head;
        }
        rest.is_empty() && text.len() <= 32 && matches!(text.as_bytes(), [b'a'..=b'z', ..])
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }
}

thread_local!(static IS_LENIENT: Cell<bool> = const { Cell::new(false) });

/// Runs `parse` with every set open, as a client does on a hub's answer, since the hub may be newer.
/// Anywhere else, such as in a request or a config file, an unlisted name is an error.
pub fn leniently<T>(parse: impl FnOnce() -> T) -> T {
    let before = IS_LENIENT.replace(true);
    let parsed = parse();
    IS_LENIENT.set(before);
    parsed
}

#[doc(hidden)]
pub fn is_lenient() -> bool {
    IS_LENIENT.get()
}

/// Declares an enum that is written as one of a set of names. It takes other names only when parsed [`leniently`],
/// or always if `open = true` follows it.
#[macro_export]
macro_rules! named_enum {
    (
        $(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal),+ $(,)? }
        $(open = $is_open:literal)?
    ) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$doc])* $variant,)+
            /// A name that is none of the above.
            Unlisted($crate::Name),
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            pub const NAMES: &[&str] = &[$($text),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                    Self::Unlisted(name) => name.as_str(),
                }
            }

            /// Its position in `ALL`. Every unlisted name comes after the last.
            pub fn position(self) -> usize {
                Self::ALL.iter().take_while(|&&listed| listed != self).count()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::UnknownValue;

            fn from_str(value: &str) -> Result<Self, Self::Err> {
                let parsed = match value {
                    $($text => Some(Self::$variant),)+
                    _ if $($is_open ||)? $crate::is_lenient() => $crate::Name::new(value).map(Self::Unlisted),
                    _ => None,
                };
                parsed.ok_or_else(|| $crate::UnknownValue { value: value.to_owned(), expected: Self::NAMES })
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err(|_| serde::de::Error::unknown_variant(&text, Self::NAMES))
            }
        }

        impl utoipa::ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                #[derive(utoipa::ToSchema, serde::Serialize)]
                #[allow(dead_code)]
                $(#[$meta])*
                enum Listed {
                    $($(#[$doc])* #[serde(rename = $text)] $variant),+
                }
                let listed = Listed::schema();
                let open = utoipa::openapi::schema::AnyOfBuilder::new().item(listed.clone());
                let open = utoipa::openapi::Schema::AnyOf(open.item(String::schema()).build());
                if $($is_open ||)? false { open.into() } else { listed }
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Harness, Kind};

    #[test]
    fn an_unlisted_name_is_kept_only_when_parsed_leniently() {
        let parse = || serde_json::from_str::<Kind>(r#""hologram""#);
        assert_eq!(serde_json::to_string(&leniently(parse).unwrap()).unwrap(), r#""hologram""#);
        assert!(parse().unwrap_err().to_string().starts_with("unknown variant `hologram`, expected one of `text`"));
        assert!("hologram".parse::<Kind>().is_err());
    }

    #[test]
    fn a_harness_takes_any_short_name() {
        assert_eq!("open-code2".parse::<Harness>().unwrap(), const { Harness::named("open-code2") });
        assert_eq!([Harness::named("claude"), Harness::named("codex")], Harness::ALL);
        for bad in ["", "Claude", "2pi", "a b", "a:b", "a\u{1b}[0m", "<b>", "ไทย", &"a".repeat(33)] {
            assert!(bad.parse::<Harness>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_flood_of_names_is_bounded_and_displaces_none() {
        let mut seen = BTreeSet::new();
        let taken = (0..2 * Name::MOST).filter_map(|number| Name::among(&mut seen, &format!("n{number}"))).count();
        assert_eq!((taken, seen.len()), (Name::MOST, Name::MOST));
        assert_eq!(Name::among(&mut seen, "n0"), Some(Name("n0")));
    }
}
