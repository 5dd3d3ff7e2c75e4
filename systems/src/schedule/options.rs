//! Options of passes and analyses, written as in `name<limit=2;no-keep-loops>`.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OptionSpec {
    pub name: &'static str,
    pub kind: OptionKind,
}

/// Each holds the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionKind {
    /// Written `name` or `no-name`.
    Switch(bool),
    /// Written `name=N` or `name=unlimited`.
    Number(usize),
}

impl OptionSpec {
    pub const fn switch(name: &'static str, default: bool) -> Self {
        Self { name, kind: OptionKind::Switch(default) }
    }

    pub const fn number(name: &'static str, default: usize) -> Self {
        Self { name, kind: OptionKind::Number(default) }
    }
}

impl fmt::Display for OptionSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            OptionKind::Switch(is_on) => write!(f, "{}{}", if is_on { "" } else { "no-" }, self.name),
            OptionKind::Number(usize::MAX) => write!(f, "{}=unlimited", self.name),
            OptionKind::Number(value) => write!(f, "{}={value}", self.name),
        }
    }
}

/// A pipeline or an option that cannot be understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(pub String);

/// A value for each option that a pass or an analysis has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(Vec<OptionSpec>);

impl Options {
    pub fn defaults(specs: &[OptionSpec]) -> Self {
        Self(specs.to_vec())
    }

    /// Splits `name<options>` into its two parts.
    pub fn split(text: &str) -> Result<(&str, &str), ParseError> {
        let Some((name, rest)) = text.split_once('<') else { return Ok((text.trim(), "")) };
        let options = rest.trim_end().strip_suffix('>');
        Ok((name.trim(), options.ok_or_else(|| ParseError(format!("the options in `{text}` do not end with `>`")))?))
    }

    /// Reads the text between the angle brackets. `owner` is named in errors.
    pub fn parse(owner: &str, specs: &[OptionSpec], text: &str) -> Result<Self, ParseError> {
        let mut options = Self::defaults(specs);
        for item in text.split(';').map(str::trim).filter(|item| !item.is_empty()) {
            if options.set(item) {
                continue;
            }
            return Err(ParseError(match specs {
                [] => format!("`{owner}` has no options, but was given `{item}`"),
                _ => format!("`{owner}` does not take `{item}`; its options are {}", Self::defaults(specs)),
            }));
        }
        Ok(options)
    }

    /// Takes one item such as `limit=2`, and tells whether it is that of one of these options.
    pub fn set(&mut self, item: &str) -> bool {
        self.0.iter_mut().any(|option| option.accept(item))
    }

    fn kind(&self, name: &str) -> Option<OptionKind> {
        self.0.iter().find(|option| option.name == name).map(|option| option.kind)
    }

    /// Panics unless the owner declares that switch.
    pub fn switch(&self, name: &str) -> bool {
        let Some(OptionKind::Switch(is_on)) = self.kind(name) else { panic!("`{name}` is not a declared switch") };
        is_on
    }

    /// Panics unless the owner declares that number. `unlimited` gives `usize::MAX`.
    pub fn number(&self, name: &str) -> usize {
        let Some(OptionKind::Number(value)) = self.kind(name) else { panic!("`{name}` is not a declared number") };
        value
    }
}

impl OptionSpec {
    /// Takes the value if the item sets this option.
    fn accept(&mut self, item: &str) -> bool {
        let kind = match (self.kind, item.split_once('=')) {
            (OptionKind::Switch(_), None) if item == self.name => Some(OptionKind::Switch(true)),
            (OptionKind::Switch(_), None) if item.strip_prefix("no-") == Some(self.name) => {
                Some(OptionKind::Switch(false))
            }
            (OptionKind::Number(_), Some((name, value))) if name.trim() == self.name => match value.trim() {
                "unlimited" => Some(OptionKind::Number(usize::MAX)),
                digits => digits.parse().ok().map(OptionKind::Number),
            },
            _ => None,
        };
        self.kind = kind.unwrap_or(self.kind);
        kind.is_some()
    }
}

/// Prints every option in angle brackets, or nothing if there are none.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items: Vec<String> = self.0.iter().map(OptionSpec::to_string).collect();
        if items.is_empty() { Ok(()) } else { write!(f, "<{}>", items.join(";")) }
    }
}
