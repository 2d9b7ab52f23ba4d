//! Writes `tracing` events to stderr as the JSON lines that the CLI merges into its own log, and to the progress file.

use std::{
    env, fmt,
    io::{self, Write},
    time::Instant,
};

use serde_json::{Map, Value};
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span,
};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    layer::{Context, SubscriberExt},
    registry::LookupSpan,
};

use super::{process::Launch, progress};

/// A prefix of the names of all our crates. Libraries are kept out, as they log headers and payloads.
const OWN_TARGETS: &str = env!("CARGO_CRATE_NAME");

pub fn install(launch: Launch) {
    let setting =
        ["TF_LOG_PROVIDER", "TF_LOG"].into_iter().find_map(|name| env::var(name).ok().filter(|v| !v.is_empty()));
    let level = match (setting, launch) {
        // To the CLIs, `JSON` and any word that is not a level mean trace.
        (Some(setting), _) => setting.parse().unwrap_or(LevelFilter::TRACE),
        (None, Launch::ByHand) => LevelFilter::DEBUG,
        (None, Launch::ByCli) => LevelFilter::OFF,
    };
    // Whether there is a progress file is not known until the provider is configured.
    let wanted = Targets::new().with_target(OWN_TARGETS, level.max(LevelFilter::INFO));
    let subscriber = tracing_subscriber::registry().with(Lines { stderr: level }).with(wanted);
    // This fails only if the program has chosen a subscriber of its own, which then stays.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

struct Lines {
    stderr: LevelFilter,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        span.extensions_mut().insert(fields);
        span.extensions_mut().insert(Instant::now());
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Fields::default();
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            line.0.extend(span.extensions().get::<Fields>().into_iter().flat_map(|fields| fields.0.clone()));
            // The outermost span is the request's.
            if span.parent().is_none()
                && let Some(seconds) = span.extensions().get::<Instant>().map(|started| started.elapsed().as_secs())
            {
                line.set("elapsed", format!("{}m{:02}s", seconds / 60, seconds % 60));
            }
        }
        event.record(&mut line);

        let level = *event.metadata().level();
        if level <= Level::INFO {
            progress::report(level, &line);
        }
        if level > self.stderr {
            return;
        }

        let message = line.0.remove("message").unwrap_or_else(|| "".into());
        line.0.insert("@message".to_owned(), message);
        line.set("@level", level.as_str().to_lowercase());
        line.set("@module", event.metadata().target().to_owned());
        // With any other number of digits the CLI takes the line for plain text.
        line.set("@timestamp", format!("{:.6}", jiff::Timestamp::now()));
        // A log that cannot be written has nowhere to say so.
        let _ = io::stderr().write_all(format!("{}\n", Value::Object(line.0)).as_bytes());
    }
}

/// All values are strings: the CLI's parser panics on a message that is not.
#[derive(Default)]
pub struct Fields(Map<String, Value>);

impl Fields {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn set(&mut self, name: &str, text: String) {
        self.0.insert(name.to_owned(), text.into());
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}"));
    }
}
