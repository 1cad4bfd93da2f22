/// Why a saved coroutine cannot be written, loaded or go on.
///
/// Bevy's error handler gets it with the coroutine's name and entity. One that cannot be loaded stays in
/// its component as data, and is listed by [`failures`](crate::SavedCoroutines::failures).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SaveError {
    /// It was saved in this version of the format, which is newer than the library.
    #[error("it was saved in format version {0}, and this build reads only up to version 2: update the game")]
    NewerVersion(u64),
    /// The data is not that of a saved coroutine, for this reason.
    #[error("its save is damaged, or is not that of a coroutine: {0}")]
    Damaged(String),
    /// The app knows no body with this name.
    #[error(
        "no saved body is called `{0}`: call `app.register_saved::<{0}>()`, \
         or if it has been renamed, mark it with `#[saved(was = \"{0}\")]`"
    )]
    Unregistered(String),
    /// A body's awaits or clean-ups have changed since the save.
    #[error(
        "`{body}` has changed, and its `{form}` called \"{place}\" has gone or cannot be told from another: \
         mark the statement to go on from with `#[saved(at = \"{place}\")]`"
    )]
    NoPlace {
        /// The name of the body.
        body: String,
        /// The name that the save has for the await or the clean-up.
        place: String,
        /// What that did, such as `seconds`, or the body that it called.
        form: String,
    },
    /// An await now calls another body.
    #[error(
        "it was saved in a call of `{saved}`, where the code now calls `{called}`: \
         if that is the same body, mark it with `#[saved(was = \"{saved}\")]`"
    )]
    OtherCall {
        /// The body in the save.
        saved: String,
        /// The body in the code.
        called: String,
    },
    /// A variable is not in the save, or has another type there.
    #[error("the variable `{name}` of `{body}` {why}")]
    Variable {
        /// The name of the body.
        body: String,
        /// The name of the variable.
        name: String,
        /// What is wrong with it.
        why: String,
    },
    /// A body's clean-ups have changed around an await, so that some would run that should not, or the reverse.
    #[error("the clean-ups of `{body}` have changed around \"{place}\": {why}")]
    CleanUps {
        /// The name of the body.
        body: String,
        /// The name that the save has for the await.
        place: String,
        /// What has changed, and what mends it.
        why: String,
    },
    /// An await has changed its kind in a way that cannot be followed.
    #[error("the await \"{place}\" of `{body}` {why}")]
    Await {
        /// The name of the body.
        body: String,
        /// The name that the save has for the await.
        place: String,
        /// What has changed, and what mends it.
        why: String,
    },
    /// It follows a state with this name, which the app has not registered.
    #[error("it follows a state `{0}`: call `app.register_saved_state::<{0}>()`")]
    UnregisteredState(String),
    /// It is a branch, and its parent was not loaded with it.
    #[error(
        "it is a branch of a coroutine on entity {0} that is not there: load both together, and map their entities"
    )]
    NoParent(bevy_ecs::entity::Entity),
    /// It has too many calls inside each other.
    #[error("its stack is deeper than the 256 saved bodies that a coroutine may have")]
    TooDeep,
    /// The component was cloned or serialized by code that this very coroutine ran.
    #[error(
        "it was saved by its own code, when it had no await to go on from: send a message, and save in a system"
    )]
    Executing,
    /// A variable holds something that the format has no place for.
    #[error(
        "`{path}` holds {what}, which cannot be written: keep an entity, a path or a number in its place"
    )]
    Unwritable {
        /// Where in the coroutine's data it is.
        path: String,
        /// What it is.
        what: String,
    },
}
