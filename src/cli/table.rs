//! Rows of text in aligned columns.

use serde_json::Value;

use crate::Result;
use crate::session::Session;

/// Results that show as a table under a header, or as one JSON object for each row.
pub struct ResultTable {
    lines: Vec<Vec<String>>,
    objects: Vec<Value>,
}

impl ResultTable {
    pub fn new(header: &[&str]) -> Self {
        Self {
            lines: vec![header.iter().map(|&title| title.into()).collect()],
            objects: Vec::new(),
        }
    }

    pub fn add(&mut self, cells: Vec<String>, object: Value) {
        self.lines.push(cells);
        self.objects.push(object);
    }

    pub fn json_lines(&self) -> String {
        self.objects.iter().map(|object| format!("{object}\n")).collect()
    }

    pub fn print(&self, session: &Session) -> Result<()> {
        let lines = align(&self.lines);
        if !session.settings.json && !self.objects.is_empty() {
            session.console.result(&lines[0], &Value::Null)?;
        }
        lines[1..]
            .iter()
            .zip(&self.objects)
            .try_for_each(|(line, object)| session.console.result(line, object))
    }
}

/// Pads every column but the last to its widest cell.
pub fn align(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
