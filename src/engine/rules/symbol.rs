//! Which characters may stand for a player on the board.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategoryGroup as Group, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

pub(in crate::engine) const EMPTY_CELL: &str = ".";
/// The symbols for players who have none, in the order in which they are given out.
pub(super) const DEFAULTS: [&str; 16] =
    ["X", "O", "#", "@", "$", "%", "&", "*", "+", "=", "A", "B", "C", "D", "E", "F"];

const MAX_BYTES: usize = 64;
/// Characters that Unicode classes as letters or symbols, but that draw nothing.
const BLANKS: [char; 6] = ['\u{115F}', '\u{1160}', '\u{2800}', '\u{3164}', '\u{FFA0}', '\u{1D159}'];

/// The characters that Unicode says to draw as nothing, such as variation selectors.
static IGNORABLE: LazyLock<Vec<ClassUnicodeRange>> = LazyLock::new(|| {
    match regex_syntax::parse(r"\p{Default_Ignorable_Code_Point}").map(|class| class.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class.ranges().to_vec(),
        _ => Vec::new(),
    }
});

/// A test of whether two symbols are too alike for one board.
pub(super) type SymbolComparison = fn(&str, &str) -> bool;

/// Checks that a symbol is one visible character. The error says what is wrong.
pub(super) fn check(symbol: &str, are_alike: SymbolComparison) -> Result<(), String> {
    if symbol.len() > MAX_BYTES {
        return Err(format!("must be at most {MAX_BYTES} bytes, not {}", symbol.len()));
    }
    if are_alike(symbol, EMPTY_CELL) {
        return Err(format!("must not be {EMPTY_CELL:?}, which shows an empty cell"));
    }
    let visible = symbol.starts_with(is_visible) && !symbol.contains(char::is_whitespace);
    if !visible || symbol.graphemes(true).count() != 1 {
        return Err(format!(
            "must be one visible character, such as X or an emoji, not {symbol:?}"
        ));
    }
    Ok(())
}

/// Whether two symbols are the same character, perhaps in different normal forms.
pub(super) fn same_character(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a == b } else { a.nfc().eq(b.nfc()) }
}

/// Whether two symbols differ at most in characters that draw nothing.
pub(super) fn look_alike(a: &str, b: &str) -> bool {
    let is_drawn = |character: &char| {
        character.is_ascii()
            || !IGNORABLE.iter().any(|range| (range.start()..=range.end()).contains(character))
    };
    if a.is_ascii() && b.is_ascii() {
        a == b
    } else {
        a.chars().filter(is_drawn).nfc().eq(b.chars().filter(is_drawn).nfc())
    }
}

fn is_visible(first: char) -> bool {
    let group = first.general_category_group();
    matches!(group, Group::Letter | Group::Number | Group::Punctuation | Group::Symbol)
        && !BLANKS.contains(&first)
}
