//! What the provider does before it touches anything, through the real CLIs. Needs no root, hosts or network.

mod cases;
mod edits;
mod examples;
mod formatting;
mod plans;
mod progress;
mod reference;
mod runtime;
mod schemas;
mod states;
mod validation;
mod workspace;
