//! The JSON Schema of a kind of file.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::Document;

pub(crate) fn schema<T: Document + JsonSchema>() -> Schema {
    let mut schema = SchemaGenerator::default().into_root_schema_for::<T>();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.insert("bbprof".into(), json!({"const": T::KIND}));
        properties.insert("format".into(), json!({"enum": Vec::from_iter(1..=T::FORMAT)}));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.extend([json!("bbprof"), json!("format")]);
    }
    schema
}
