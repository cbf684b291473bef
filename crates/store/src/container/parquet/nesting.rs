//! Nested values to columns and back, by their definition and repetition levels.

use anyhow::{Context, Result, ensure};
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type;

use super::super::table::Row;
use super::leaf::{Leaf, Levels, Slot, is_text};
use crate::shape::{Shape, member, separate};
use unplant_core::json::{Kind, Node};

const MAX_DEPTH: usize = 64;
pub(super) const ASTRAY: &str = "its columns disagree on a row's structure";

pub(super) fn fields(group: &Type, depth: usize) -> Result<Vec<(String, Shape)>> {
    group.get_fields().iter().map(|field| Ok((field.name().to_owned(), shape(field, depth + 1)?))).collect()
}

fn shape(field: &Type, depth: usize) -> Result<Shape> {
    ensure!(depth < MAX_DEPTH, "its schema is nested more than {MAX_DEPTH} levels deep");
    let content = Box::new(content(field, depth)?);
    Ok(match repetition(field) {
        Repetition::OPTIONAL => Shape::Optional(content),
        Repetition::REPEATED => Shape::List(content),
        Repetition::REQUIRED => *content,
    })
}

fn repetition(field: &Type) -> Repetition {
    let info = field.get_basic_info();
    if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED }
}

/// The groups in which Parquet wraps a list or a map are left out.
fn content(field: &Type, depth: usize) -> Result<Shape> {
    if field.is_primitive() {
        return Ok(Shape::Value);
    }
    let kind = |field: &Type| field.get_basic_info().converted_type();
    let repeated = match field.get_fields() {
        [only] if repetition(only) == Repetition::REPEATED && kind(field) != ConvertedType::NONE => only,
        _ => return Ok(Shape::Struct(fields(field, depth)?)),
    };
    // Old writers repeat the element itself.
    let is_wrapper = repeated.is_group() && repeated.name() != "array" && !repeated.name().ends_with("_tuple");
    Ok(match (kind(field), if is_wrapper { repeated.get_fields() } else { &[] }) {
        (ConvertedType::LIST, [element]) => Shape::List(Box::new(shape(element, depth + 1)?)),
        (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [key, value])
            if is_text(kind(key)) && repetition(key) == Repetition::REQUIRED =>
        {
            Shape::Map(Box::new(shape(value, depth + 1)?))
        }
        _ => shape(repeated, depth + 1)?,
    })
}

/// How many physical columns hold it.
pub(super) fn width(shape: &Shape) -> usize {
    match shape {
        Shape::Value => 1,
        Shape::Optional(inner) | Shape::List(inner) => width(inner),
        Shape::Map(inner) => 1 + width(inner),
        Shape::Struct(fields) => fields.iter().map(|field| width(&field.1)).sum(),
    }
}

/// Adds the next value of `shape` to `row`. It lies at the levels `around`, and `leaves` are its own columns.
pub(super) fn assemble(
    shape: &Shape,
    leaves: &mut [Box<dyn Leaf>],
    around: Levels,
    (row, limit): (&mut Row, usize),
) -> Result<()> {
    let next = |leaves: &[Box<dyn Leaf>]| leaves.first().and_then(|leaf| leaf.levels());
    let is_absent = next(leaves).is_none_or(|levels| levels.definition <= around.definition);
    let inside = Levels { definition: around.definition + 1, ..around };
    let length = row.json.len();
    match shape {
        Shape::Value => {
            leaves.first_mut().context(ASTRAY)?.take(row);
            ensure!(row.json.len() > length, ASTRAY);
        }
        Shape::Optional(_) | Shape::List(_) | Shape::Map(_) if is_absent => {
            leaves.iter_mut().for_each(|leaf| leaf.take(row));
            ensure!(row.json.len() == length, ASTRAY);
            row.plain(match shape {
                Shape::List(_) => "[]",
                Shape::Map(_) => "{}",
                _ => "null",
            });
        }
        Shape::Optional(inner) => assemble(inner, leaves, inside, (row, limit))?,
        Shape::List(inner) | Shape::Map(inner) => {
            let (is_map, inside) =
                (matches!(shape, Shape::Map(_)), Levels { repetition: around.repetition + 1, ..inside });
            row.plain(if is_map { '{' } else { '[' });
            loop {
                if is_map {
                    assemble(&Shape::Value, leaves, inside, (row, limit))?;
                    row.plain(':');
                }
                assemble(inner, &mut leaves[usize::from(is_map)..], inside, (row, limit))?;
                if next(leaves).is_none_or(|levels| levels.repetition < inside.repetition) {
                    break;
                }
                // A few bytes can repeat a long text millions of times. Such a row is refused, so it need not be held.
                row.json.truncate(limit.saturating_add(1));
                row.plain(',');
            }
            row.plain(if is_map { '}' } else { ']' });
        }
        Shape::Struct(fields) => {
            row.plain('{');
            let mut rest = leaves;
            for (key, field) in fields {
                separate(Some(key), &mut row.json);
                assemble(field, rest.split_off_mut(..width(field)).context(ASTRAY)?, around, (row, limit))?;
            }
            row.plain('}');
        }
    }
    Ok(())
}

/// Adds to `slots` what `value` gives the column `leaf` of its `shape`. It lies `at` those levels, within `lists` lists.
pub(super) fn shred<'d>(
    (shape, leaf): (&Shape, usize),
    value: Option<Node<'d>>,
    (at, lists): (Levels, i16),
    slots: &mut Vec<Slot<'d>>,
) {
    let inside = Levels { definition: at.definition + 1, ..at };
    match (shape, value.filter(|value| value.kind() != Kind::Null)) {
        (Shape::Value, value) | (_, value @ None) => slots.push((at, value)),
        (Shape::Optional(inner), value) => shred((inner, leaf), value, (inside, lists), slots),
        (Shape::List(_) | Shape::Map(_), Some(list)) if list.values().next().is_none() => slots.push((at, None)),
        (Shape::List(inner) | Shape::Map(inner), Some(list)) => {
            for (index, item) in list.values().enumerate() {
                let at = (if index == 0 { inside } else { Levels { repetition: lists + 1, ..inside } }, lists + 1);
                match (shape, leaf) {
                    (Shape::Map(_), 0) => slots.push((at.0, Some(item.key_node()))),
                    (Shape::Map(_), _) => shred((inner, leaf - 1), Some(item), at, slots),
                    _ => shred((inner, leaf), Some(item), at, slots),
                }
            }
        }
        (Shape::Struct(fields), Some(object)) => {
            let mut first = 0;
            for (key, field) in fields {
                if (first..first + width(field)).contains(&leaf) {
                    shred((field, leaf - first), member(object, key), (at, lists), slots);
                }
                first += width(field);
            }
        }
    }
}
