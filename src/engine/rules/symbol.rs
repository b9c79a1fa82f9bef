//! What may stand for a player on the board.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategoryGroup as Group, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

pub(in crate::engine) const EMPTY_CELL: &str = ".";
pub(in crate::engine) const DEFAULTS: [&str; 16] =
    ["X", "O", "#", "@", "$", "%", "&", "*", "+", "=", "A", "B", "C", "D", "E", "F"];

const MAX_BYTES: usize = 64;
/// Unicode files these as letters or symbols, but they draw nothing.
const BLANKS: [char; 6] = ['\u{115F}', '\u{1160}', '\u{2800}', '\u{3164}', '\u{FFA0}', '\u{1D159}'];

static IGNORABLE: LazyLock<Vec<ClassUnicodeRange>> = LazyLock::new(|| {
    match regex_syntax::parse(r"\p{Default_Ignorable_Code_Point}").map(|class| class.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class.ranges().to_vec(),
        _ => Vec::new(),
    }
});

/// A test of whether two symbols are too alike for one board.
pub(in crate::engine) type SymbolComparison = fn(&str, &str) -> bool;

/// Says what is wrong with a symbol, if anything is.
pub(in crate::engine) fn check(symbol: &str, are_alike: SymbolComparison) -> Result<(), String> {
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

/// Whether two spellings are the same character.
pub(in crate::engine) fn same_character(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a == b } else { a.nfc().eq(b.nfc()) }
}

/// Whether they differ only in characters that draw nothing, such as a variation selector.
pub(in crate::engine) fn look_alike(a: &str, b: &str) -> bool {
    let is_drawn = |it: &char| {
        it.is_ascii() || !IGNORABLE.iter().any(|range| (range.start()..=range.end()).contains(it))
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
