//! Finds the server blocks of a Corefile, by the rules of CoreDNS's own lexer.

use std::ops::Range;

/// A server block or a snippet.
#[derive(Debug)]
pub struct Block {
    /// From its first key to its closing brace.
    pub span: Range<usize>,
    pub keys: Vec<String>,
    /// The words of each directive, with those of its own block.
    pub directives: Vec<Vec<String>>,
}

struct Token {
    text: String,
    span: Range<usize>,
    line: usize,
}

impl Block {
    /// The zone of each key, without its final dot, and its port if it names one.
    pub fn zones(&self) -> impl Iterator<Item = (String, Option<&str>)> {
        self.keys.iter().filter(|key| !key.contains("://") || key.starts_with("dns://")).map(|key| {
            let key = key.trim_start_matches("dns://");
            let (zone, port) = key.split_once(':').map_or((key, None), |(zone, port)| (zone, Some(port)));
            (zone.trim_end_matches('.').to_ascii_lowercase(), port)
        })
    }

    /// The arguments of each directive with this name.
    pub fn arguments(&self, name: &str) -> impl Iterator<Item = &[String]> {
        self.directives.iter().filter(move |words| words[0] == name).map(|words| &words[1..])
    }
}

/// The blocks of `text`, or what keeps another from being added to it safely.
pub fn blocks(text: &str) -> Result<Vec<Block>, String> {
    let (mut tokens, mut blocks) = (tokens(text)?.into_iter().peekable(), Vec::new());
    while let Some(first) = tokens.next() {
        if first.text == "import" {
            while let Some(word) = tokens.next_if(|next| next.line == first.line) {
                no_brace(&word)?;
            }
            continue;
        }
        no_brace(&first)?;
        let (start, opened) = (first.span.start, first.line);
        let (mut keys, mut line) = (vec![first.text], opened);
        while tokens.next_if(|next| next.text == "{").is_none() {
            let goes_on = keys.last().is_some_and(|key| key.ends_with(','));
            let key = tokens.next_if(|next| goes_on || next.line == line);
            let key = key.ok_or_else(|| format!("the server block on line {opened} has no braces"))?;
            no_brace(&key)?;
            line = key.line;
            keys.push(key.text);
        }

        let (mut directives, mut depth) = (Vec::<Vec<String>>::new(), 0_usize);
        let end = loop {
            let token = tokens.next().ok_or_else(|| format!("the server block on line {opened} is never closed"))?;
            let goes_on = depth > 0 || token.line == line;
            match token.text.as_str() {
                "}" if depth == 0 => break token.span.end,
                "}" => depth -= 1,
                "{" => depth += 1,
                _ => {}
            }
            line = token.line;
            match directives.last_mut() {
                Some(words) if goes_on => words.push(token.text),
                _ => directives.push(vec![token.text]),
            }
        };
        let keys = keys.iter().map(|key| key.trim_end_matches(',').to_owned()).collect();
        blocks.push(Block { span: start..end, keys, directives });
    }
    Ok(blocks)
}

fn no_brace(token: &Token) -> Result<(), String> {
    match token.text.as_str() {
        "{" | "}" => Err(format!("line {} has a {} that belongs to no server block", token.line, token.text)),
        _ => Ok(()),
    }
}

/// A `#` starts a comment even inside a word, and a quote counts only at the start of one.
fn tokens(text: &str) -> Result<Vec<Token>, String> {
    let mut characters = text.char_indices().peekable();
    characters.next_if(|(_, first)| *first == '\u{feff}');
    let (mut tokens, mut word, mut line) = (Vec::new(), None::<Token>, 1);
    while let Some((at, character)) = characters.next() {
        match character {
            '\r' => {}
            '#' => while characters.next_if(|(_, next)| *next != '\n').is_some() {},
            '"' if word.is_none() => {
                let (mut token, mut is_escaped) = (Token { text: String::new(), span: at..at, line }, false);
                loop {
                    let (at, next) =
                        characters.next().ok_or_else(|| format!("the quote on line {} is never closed", token.line))?;
                    if next == '"' && !is_escaped {
                        token.span.end = at + 1;
                        break;
                    }
                    is_escaped = next == '\\' && !is_escaped;
                    line += usize::from(next == '\n');
                    token.text.push(next);
                }
                tokens.push(token);
            }
            _ if character.is_whitespace() => {
                tokens.extend(word.take());
                line += usize::from(character == '\n');
            }
            _ => {
                let word = word.get_or_insert(Token { text: String::new(), span: at..at, line });
                word.text.push(character);
                word.span.end = at + character.len_utf8();
            }
        }
    }
    tokens.extend(word);
    Ok(tokens)
}
