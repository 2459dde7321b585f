//! Keeps `docs/schemas/` as the types generate it. `INSTA_UPDATE=always` writes it again.

use bbprof_counters::{Map, Measurement, Profile};
use schemars::generate::SchemaSettings;

use super::fields::{KernelEntry, Report};

#[test]
fn the_published_schemas_are_current() {
    let generator = SchemaSettings::default().for_serialize().into_generator();
    let schemas = [
        ("profile", Profile::schema()),
        ("map", Map::schema()),
        ("measurement", Measurement::schema()),
        ("report", generator.into_root_schema_for::<Report<Vec<KernelEntry>>>()),
    ];
    for (name, schema) in schemas {
        let path = bbprof_tests::tools::repository(&format!("docs/schemas/{name}.schema.json"));
        let generated = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var("INSTA_UPDATE").is_ok_and(|when| when == "always") {
            std::fs::write(&path, &generated).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == generated,
            "the schema of the {name} is stale: run this test with INSTA_UPDATE=always"
        );
    }
}
