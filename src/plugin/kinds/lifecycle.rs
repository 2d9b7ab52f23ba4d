//! Takes a managed resource through validation, refresh, plan and apply.

use async_trait::async_trait;
use tracing::Instrument;

use super::{Call, Context, Entry, Plan, Resource, private};
use crate::plugin::{
    Diagnostic, Diagnostics, Path, Typed, Value, codec, panic,
    rules::{meaning, planning, replacement, state, validation::Checked},
    schema::Schema,
};

/// What the CLI keeps of an object. The state is null if there is none.
#[derive(Clone, Debug, Default)]
pub struct Stored {
    pub state: Value,
    pub private: Vec<u8>,
}

/// A finished plan.
#[derive(Debug, Default)]
pub struct Change {
    pub planned: Value,
    pub replace: Vec<Path>,
    pub diagnostics: Diagnostics,
}

/// A [`Resource`] of any type, in terms of raw values.
#[async_trait]
pub trait AnyResource<P>: Send + Sync {
    fn schema(&self) -> &Schema;
    fn version(&self) -> i64;
    fn validate(&self, config: Value) -> Diagnostics;
    fn upgrade(&self, version: i64, stored: Value) -> Result<Value, Diagnostics>;
    /// A null configuration plans a destroy.
    fn plan(&self, provider: &P, config: Value, prior: &Stored) -> Result<Change, Diagnostics>;
    async fn read(&self, context: &Context<P>, prior: &Stored) -> Result<Stored, Diagnostics>;
    async fn import(&self, context: &Context<P>, id: &str) -> Result<Stored, Diagnostics>;
    /// Fails only if nothing was tried. Later errors are left in the context, since there is state to save with them.
    async fn apply(
        &self,
        context: &Context<P>,
        config: Value,
        prior: &Stored,
        planned: Value,
    ) -> Result<Stored, Diagnostics>;
}

#[async_trait]
impl<R: Resource> AnyResource<R::Provider> for Entry<R> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn version(&self) -> i64 {
        R::VERSION
    }

    fn validate(&self, config: Value) -> Diagnostics {
        Checked::new(&self.schema.ty, config, R::validate).diagnostics
    }

    fn upgrade(&self, version: i64, stored: Value) -> Result<Value, Diagnostics> {
        if version > R::VERSION {
            let error = Diagnostic::error(format!("The state of {} was written by a newer provider", R::NAME));
            return Err(error.detail("Upgrade the provider.").into());
        }
        let current = if version < R::VERSION { R::upgrade(version, stored)? } else { stored };
        Ok(self.observed(codec::conform(&self.schema.ty, current).map_err(Diagnostic::from)?, &Value::Null))
    }

    fn plan(&self, provider: &R::Provider, config: Value, prior: &Stored) -> Result<Change, Diagnostics> {
        let ty = &self.schema.ty;
        let mut diagnostics = Diagnostics::default();
        let prior_model = parse_unless_null::<R>(&prior.state)?;
        if config.is_null() {
            prior_model.inspect(|prior| R::plan_destroy(prior, &mut diagnostics));
            return Ok(Change { diagnostics, ..Change::default() });
        }

        let (config, config_model) = Checked::new(ty, config, R::validate).valid()?;
        let mut plan = Plan::<R> {
            provider,
            config: &config_model,
            prior: prior_model.as_ref(),
            planned: state::parse(&planning::draft(ty, &config, &prior.state))?,
            private: &private::decode(&prior.private)?,
            diagnostics: &mut diagnostics,
            changed: !meaning::satisfies(ty, &config, &prior.state),
            replace: replacement::paths(ty, &config, &prior.state),
        };
        R::plan(&mut plan);
        let decided = state::presentable(ty, plan.planned.encode(), &[&prior.state]);
        let replace = plan.replace;
        Ok(Change { planned: planning::complete(ty, &config, &prior.state, &decided), replace, diagnostics })
    }

    async fn read(&self, context: &Context<R::Provider>, prior: &Stored) -> Result<Stored, Diagnostics> {
        let call = Call::<R>::new(context, &prior.private)?;
        let found = R::read(&call, state::parse(&prior.state)?).await?;
        let state = found.map_or(Value::Null, |model| self.observed(model.encode(), &prior.state));
        Ok(Stored { state, private: call.take_private() })
    }

    async fn import(&self, context: &Context<R::Provider>, id: &str) -> Result<Stored, Diagnostics> {
        let call = Call::<R>::new(context, &[])?;
        let state = self.observed(R::import(&call, id).await?.encode(), &Value::Null);
        Ok(Stored { state, private: call.take_private() })
    }

    async fn apply(
        &self,
        context: &Context<R::Provider>,
        config: Value,
        prior: &Stored,
        planned: Value,
    ) -> Result<Stored, Diagnostics> {
        let ty = &self.schema.ty;
        let call = Call::<R>::new(context, &prior.private)?;
        let from = parse_unless_null::<R>(&prior.state)?;
        let to =
            parse_unless_null::<R>(&state::with_write_only(ty, planned.clone(), &state::with_defaults(ty, config)))?;

        let name = [&planned, &prior.state].into_iter().find_map(|value| value.get("name").as_str());
        let label = to.as_ref().or(from.as_ref()).and_then(R::label);
        let span = tracing::info_span!("apply", object = label.as_deref().or(name));
        let verb = if to.is_none() {
            "deleting"
        } else if from.is_none() {
            "creating"
        } else {
            "updating"
        };
        tracing::info!(parent: &span, "{verb}");

        let outcome = panic::contain(async {
            Ok(match (from, to) {
                (None, Some(to)) => R::create(&call, to).await?.encode(),
                (Some(from), Some(to)) => R::update(&call, from, to).await?.encode(),
                (Some(from), None) => R::delete(&call, from).await.map(|()| Value::Null)?,
                (None, None) => Value::Null,
            })
        });
        let outcome = outcome.instrument(span.clone()).await;
        tracing::info!(parent: &span, "{}", if outcome.is_ok() { "done" } else { "failed" });

        let presentable = |value| state::presentable(ty, value, &[&planned, &prior.state]);
        let state = match outcome {
            Ok(result) => presentable(result),
            Err(errors) => {
                errors.into_iter().for_each(|error| context.warn(error));
                call.take_checkpoint().map_or_else(|| prior.state.clone(), |now| presentable(now.without_unknowns()))
            }
        };
        Ok(Stored { state, private: call.take_private() })
    }
}

impl<R> Entry<R> {
    /// State that no plan constrains. With its defaults filled, an attribute that a release adds causes no diff.
    fn observed(&self, value: Value, stored: &Value) -> Value {
        let ty = &self.schema.ty;
        state::presentable(ty, state::with_defaults(ty, value.without_unknowns()), &[stored])
    }
}

fn parse_unless_null<R: Resource>(value: &Value) -> Result<Option<R::Model>, Diagnostics> {
    (!value.is_null()).then(|| state::parse(value)).transpose()
}
