//! Adds a block that forwards one zone to a Corefile, and takes it out again. No other byte changes.
//!
//! A running CoreDNS keeps its old configuration when it meets a bad one, and fails only at its next start. So
//! whatever is not certain to work is refused.

mod syntax;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, ops::Range};

use self::syntax::{Block, blocks};
use crate::types::DnsName;

const BEGIN: &str = "# BEGIN slipway federation ";
const END: &str = "# END slipway federation ";

/// The most that the `forward` plugin takes.
pub const MOST_SERVERS: usize = 15;

/// One federation's block.
#[derive(Clone, Copy, Debug)]
pub struct Forward<'a> {
    /// The word in its marker comments.
    pub owner: &'a str,
    /// What it forwards.
    pub zone: &'a DnsName,
    /// Whether it is known to have been added. It is then recognised by its shape, as kubeadm may drop comments.
    pub was_added: bool,
}

impl Forward<'_> {
    /// `corefile` with the block, or why it cannot have it.
    pub fn add(self, corefile: &str, servers: &[SocketAddr]) -> Result<String, String> {
        if !(1..=MOST_SERVERS).contains(&servers.len()) {
            return Err(format!("it takes 1 to {MOST_SERVERS} name servers, and the federation has {}", servers.len()));
        }
        let (ours, others): (Vec<_>, Vec<_>) =
            blocks(corefile)?.into_iter().partition(|block| self.owns(corefile, block));
        self.check_is_free(&others)?;
        let (port, bind) = listener(&others)?;
        let servers: String = servers.iter().map(|server| format!(" {server}")).collect();
        let block = format!("{}:{port} {{\n{bind}    errors\n    cache 30\n    forward .{servers}\n}}", self.zone);
        Ok(match &ours[..] {
            [only] if corefile[only.span.clone()].split_whitespace().eq(block.split_whitespace()) => corefile.into(),
            _ => format!("{}\n{BEGIN}{owner}\n{block}\n{END}{owner}\n", self.remove(corefile)?, owner = self.owner),
        })
    }

    /// `corefile` without the block.
    pub fn remove(self, corefile: &str) -> Result<String, String> {
        // A Corefile that is broken and has nothing of ours must not keep a member from leaving.
        if blocks(corefile).is_err() && !corefile.to_ascii_lowercase().contains(self.zone.as_str()) {
            return Ok(corefile.into());
        }
        let mut text = corefile.to_owned();
        while let Some(block) = blocks(&text)?.into_iter().find(|block| self.owns(&text, block)) {
            text.replace_range(extent(&text, &block), "");
        }
        Ok(text)
    }

    fn owns(self, text: &str, block: &Block) -> bool {
        let is_for_zone = block.keys.len() == 1 && block.zones().any(|(zone, _)| zone == self.zone.as_str());
        let names = block.directives.iter().map(|words| words[0].as_str()).filter(|name| *name != "bind");
        is_for_zone
            && match opening(text, block) {
                Some((_, owner)) => owner == self.owner,
                None => self.was_added && names.eq(["errors", "cache", "forward"]),
            }
    }

    fn check_is_free(self, others: &[Block]) -> Result<(), String> {
        for block in others {
            if block.zones().any(|(zone, _)| zone == self.zone.as_str()) {
                return Err(format!("another server block serves {} already", self.zone));
            }
            let domains = block.arguments("kubernetes").flat_map(|words| words.iter().take_while(|word| *word != "{"));
            if let Some(domain) = domains.filter_map(|word| word.parse().ok()).find(|it| overlap(it, self.zone)) {
                return Err(format!("{} overlaps the cluster's own domain {domain}", self.zone));
            }
        }
        Ok(())
    }
}

/// Whether two zones are the same, or one lies inside the other.
pub fn overlap(one: &DnsName, other: &DnsName) -> bool {
    one.as_str().rsplit('.').zip(other.as_str().rsplit('.')).all(|(one, other)| one == other)
}

/// Whether CoreDNS notices a change of this Corefile without a restart.
pub fn reloads(corefile: &str) -> bool {
    blocks(corefile).is_ok_and(|blocks| blocks.iter().any(|block| block.arguments("reload").next().is_some()))
}

/// A Corefile without the marked block of any federation.
pub fn without_forwards(corefile: &str) -> String {
    let mut rest = corefile.to_owned();
    while let Some(block) = blocks(&rest).into_iter().flatten().find(|block| opening(&rest, block).is_some()) {
        rest.replace_range(extent(&rest, &block), "");
    }
    rest
}

/// `new`, with those of the marked blocks of `old` that it can take.
pub fn carry_over(old: &str, new: &str) -> String {
    let carry = |text: &str, block: &Block| {
        let (owner, zone) = (opening(old, block)?.1, block.zones().next()?.0.parse().ok()?);
        let servers: Vec<_> = block.arguments("forward").flatten().filter_map(|word| word.parse().ok()).collect();
        Forward { owner, zone: &zone, was_added: false }.add(text, &servers).ok()
    };
    blocks(old).iter().flatten().fold(new.to_owned(), |text, block| carry(&text, block).unwrap_or(text))
}

/// The port and the `bind` lines of the block that pods ask. Only a block with the same ones gets their queries.
fn listener(blocks: &[Block]) -> Result<(&str, String), String> {
    let root = blocks.iter().find_map(|block| Some((block, block.zones().find(|(zone, _)| zone.is_empty())?.1)));
    let (block, port) =
        root.ok_or("it has no server block for the root zone, which would show where CoreDNS listens")?;
    let is_plain = |word: &str| {
        !["", "{", "}"].contains(&word) && word.chars().all(|c| c.is_ascii_alphanumeric() || ".:-_{}$".contains(c))
    };
    if !block.arguments("bind").flatten().map(String::as_str).chain(port).all(is_plain) {
        return Err("the port or the bind directive of its root zone cannot be repeated in another block".into());
    }
    Ok((port.unwrap_or("53"), block.arguments("bind").map(|words| format!("    bind {}\n", words.join(" "))).collect()))
}

/// Where the marker on the line above a block starts, and whose it is.
fn opening<'a>(text: &'a str, block: &Block) -> Option<(usize, &'a str)> {
    let above = text[..block.span.start].trim_end_matches([' ', '\t']).strip_suffix('\n')?;
    let start = above.rfind('\n').map_or(0, |end| end + 1);
    Some((start, above[start..].trim().strip_prefix(BEGIN)?))
}

/// A block with its markers, and with the line ends that came with it unless its neighbours need them.
fn extent(text: &str, block: &Block) -> Range<usize> {
    fn past_line_end(text: &str) -> Option<&str> {
        text.trim_start_matches([' ', '\t', '\r']).strip_prefix('\n')
    }
    let start = opening(text, block).map_or(block.span.start, |(start, _)| start);
    let (before, after) = (&text[..start], &text[block.span.end..]);
    let line_above = before.strip_suffix('\n').map(|before| before.strip_suffix('\r').unwrap_or(before));
    let Some((above, mut below)) = line_above.zip(past_line_end(after)) else { return start..block.span.end };
    if below.trim_start_matches([' ', '\t']).starts_with(END) {
        below = below.split_once('\n').map_or("", |(_, below)| below);
    }
    let stays_apart = below.is_empty() || above.ends_with('\n') || past_line_end(below).is_some();
    // A carriage return is the user's own unless the block's lines have one too.
    let lead = if text[block.span.clone()].contains('\r') { above.len() } else { start - 1 };
    (if stays_apart { lead } else { start })..text.len() - below.len()
}
