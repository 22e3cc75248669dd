//! What can go wrong, with the place of the fault.

use crate::MAX_DEPTH;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the model is damaged: in tree {tree}, node {node} {fault}. Save or fit it again.")]
    Node { tree: usize, node: usize, fault: &'static str },
    #[error("the model is damaged: tree {tree} {fault}. Save or fit it again.")]
    Tree { tree: usize, fault: &'static str },
    #[error("the model is damaged: {0}. Save or fit it again.")]
    Model(&'static str),
    #[error(
        "tree {tree} is deeper than the limit of {MAX_DEPTH} splits. Fit it with a maximum depth."
    )]
    TooDeep { tree: usize },
    #[error("expected {expected} {what}, but got {found}")]
    Shape { what: &'static str, expected: usize, found: usize },
    #[error("{0}")]
    Request(&'static str),
    #[error("the work was stopped")]
    Stopped,
}

pub(crate) fn check_shape(what: &'static str, expected: usize, found: usize) -> Result<(), Error> {
    if expected == found { Ok(()) } else { Err(Error::Shape { what, expected, found }) }
}
