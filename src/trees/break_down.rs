//! Break-downs under the training covers.
