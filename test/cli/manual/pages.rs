//! Finds the commands in a page of the manual. `test/README.md` has the conventions.

use std::mem::take;

/// Commands that run in one shell, and what comments in front of them ask of the test.
#[derive(Default, PartialEq, Debug)]
pub struct Example {
    pub line: usize,
    pub commands: Vec<String>,
    /// It stands in a sentence or a table, and may be only a part of a command.
    pub is_inline: bool,
    pub marks: Vec<(String, String)>,
}

impl Example {
    pub fn marked(&self, name: &str) -> impl Iterator<Item = &str> {
        self.marks.iter().filter(move |mark| mark.0 == name).map(|mark| &*mark.1)
    }

    fn add(&mut self, line: usize, text: &str) {
        match self.commands.last_mut() {
            Some(last) if last.ends_with('\\') => *last += &format!("\n{text}"),
            Some(_) => self.commands.push(text.into()),
            None => (self.line, self.commands) = (line, vec![text.into()]),
        }
    }
}

pub fn examples(page: &str) -> Vec<Example> {
    let (mut all, mut block) = (Vec::new(), Example::default());
    // The language of the fence that is open, and whether an indented line would be code and not more of a list.
    let (mut fence, mut may_indent) = (None, true);
    for (text, line) in page.lines().chain(["."]).zip(1..) {
        let code = text.strip_prefix("    ").filter(|code| may_indent && !code.trim().is_empty());
        if let Some(language) = fence {
            fence = fence.filter(|_| !text.starts_with("```"));
            let is_script = fence.is_some() && ["sh", "bash", "shell"].contains(&language) && !text.is_empty();
            text.strip_prefix("$ ").or(is_script.then_some(text)).into_iter().for_each(|it| block.add(line, it));
        } else if let Some(code) = code {
            block.add(line, code);
        } else if text.trim().is_empty() {
            may_indent = true;
        } else {
            all.extend((!block.commands.is_empty()).then(|| take(&mut block)));
            let comment = text.strip_prefix("<!-- ").and_then(|rest| rest.strip_suffix(" -->")?.split_once(": "));
            block.marks.extend(comment.map(|(name, value)| (name.into(), value.into())));
            (fence, may_indent) = (text.strip_prefix("```"), comment.is_some());
            let spans = text.split('`').skip(1).step_by(2).filter(|_| fence.is_none() && comment.is_none());
            let inline = |span: &str| Example { line, commands: vec![span.into()], is_inline: true, marks: Vec::new() };
            all.extend(spans.map(inline));
        }
    }
    all
}

#[test]
fn blocks_prompts_and_spans_are_found_with_their_marks() {
    let page = "Use `make`.\n\n<!-- before: a -->\n\n    b \\\n      c\n\n    d\n- An item\n    goes on\n\n\
                ```c\n    f();\n```\n```\n$ g\noutput\n```\n```sh\nh\n```\n";
    let found = examples(page);
    let commands: Vec<_> = found.iter().map(|example| (example.line, example.commands.join(";"))).collect();
    assert_eq!(commands, [(1, "make"), (5, "b \\\n  c;d"), (16, "g"), (20, "h")].map(|(at, text)| (at, text.into())));
    assert_eq!(found.iter().map(|example| example.marked("before").count()).collect::<Vec<_>>(), [0, 1, 0, 0]);
}
