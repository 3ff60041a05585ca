//! Stores memory files. A push says what files hold now, so it needs no cursor, and a repeat adds nothing.

use relic_proto::limits::{NAME_BYTES, PATH_BYTES};
use relic_proto::memory::{
    self, FILE_BYTES, FILES_PER_PUSH, FileOutcome, MemoryAcknowledgement, MemoryPush, PushedFile,
};
use relic_redact::{RULES_VERSION, Redactor, Tally};

use super::EMBEDDED_SLICE_BYTES;
use crate::auth::identity::User;
use crate::error::{Error, Result};
use crate::store::ingest::copies::Copies;
use crate::store::ingest::{check, machines};
use crate::store::{Store, changes, users};

/// What a file costs a transaction beside its content.
const FILE_OVERHEAD_BYTES: usize = 48 << 10;

pub async fn apply_memory(store: &Store, owner: &User, push: MemoryPush) -> Result<MemoryAcknowledgement> {
    if let Some(reason) = store.disk.pause_reason() {
        return Err(Error::disk_full(reason));
    }
    if push.files.len() > FILES_PER_PUSH {
        return Err(Error::too_large(format!("a push holds at most {FILES_PER_PUSH} memory files")));
    }
    let mut machine = machines::register(&store.pool, owner, &push.machine).await?;
    let MemoryPush { machine: named, files, redaction } = push;
    let is_outdated = !redaction.off && redaction.rules < RULES_VERSION;
    let preparing = tokio::task::spawn_blocking(move || {
        let redactor = is_outdated.then(Redactor::default);
        files.into_iter().map(|file| prepared(file, redactor.as_ref())).collect::<Vec<_>>()
    });
    let files = preparing.await?;

    let mut outcomes = Vec::with_capacity(files.len());
    while outcomes.len() < files.len() {
        let mut transaction = store.pool.begin().await?;
        users::lock_owner(&mut transaction, owner.id).await?;
        let mut copies = Copies::new(&mut transaction, owner, &machine, &named.name, redaction);
        let (start, mut bytes) = (outcomes.len(), 0);
        while let Some(file) = files.get(outcomes.len()).filter(|_| bytes < EMBEDDED_SLICE_BYTES) {
            outcomes.push(match file {
                Ok(file) => {
                    bytes += file.content.as_ref().map_or(0, String::len) + FILE_OVERHEAD_BYTES;
                    if copies.store(file).await? { FileOutcome::Stored } else { FileOutcome::Unchanged }
                }
                Err(message) => FileOutcome::Refused { message: message.clone() },
            });
        }
        let changes = copies.finish().await?;
        if outcomes[start..].contains(&FileOutcome::Stored) {
            machines::count_commit(&mut transaction, &mut machine).await?;
        }
        store.commit(transaction, changes).await?;
    }
    Ok(MemoryAcknowledgement {
        outcomes,
        receipt: machine.receipt,
        log_position: changes::head(&store.pool).await?,
        off_list: users::off_list_key(&store.pool, owner).await?,
    })
}

/// Makes a file fit to store, or says why it can't be. With a `redactor`, it comes from an older agent.
fn prepared(mut file: PushedFile, redactor: Option<&Redactor>) -> Result<PushedFile, String> {
    if file.content.as_ref().is_some_and(|content| content.len() > FILE_BYTES) {
        return Err(format!("the file is larger than {} MiB", FILE_BYTES >> 20));
    }
    if let Some(redactor) = redactor {
        let project =
            file.project.iter_mut().flat_map(|project| [&mut project.name].into_iter().chain(&mut project.root));
        let texts = [&mut file.path, &mut file.folder].into_iter().chain(&mut file.cwd).chain(&mut file.content);
        for text in texts.chain(project) {
            redactor.redact(text, &mut Tally::default());
        }
    }
    memory::check_path(&file.path)?;
    if file.folder.is_empty() {
        return Err("the folder is empty".to_owned());
    }
    check::opaque("folder", &file.folder, PATH_BYTES)?;
    file.cwd.iter().try_for_each(|cwd| check::opaque("working folder", cwd, PATH_BYTES))?;
    match &mut file.project {
        Some(project) if !project.name.is_empty() => {
            check::mend(&mut project.name, NAME_BYTES);
            project.root.iter_mut().for_each(|root| check::mend(root, PATH_BYTES));
        }
        _ if file.scope.has_project() && file.content.is_some() => {
            return Err(format!("a file of the scope `{}` needs a project", file.scope));
        }
        _ => {}
    }
    file.content.iter_mut().for_each(check::replace_nul);
    file.modified = check::storable(file.modified);
    Ok(file)
}
