//! Makes the cases of [`bbprof_tests::lowered`] for the kit: `cpu-results BBPROF FOLDER [NAME...]`.

use anyhow::{Context, Result};
use bbprof_tests::lowered::Drafts;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let mut path = || anyhow::Ok(std::path::absolute(arguments.next().context("too few paths")?)?);
    let (bbprof, folder, drafts) = (path()?, path()?, Drafts::new()?);
    let wanted = Vec::from_iter(arguments);
    for draft in &drafts.all {
        if wanted.is_empty() || wanted.iter().any(|start| draft.name.starts_with(start)) {
            draft.make(&bbprof, &folder)?;
        }
    }
    Ok(())
}
