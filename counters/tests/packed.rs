//! Profiles of a module in which most of the code never ran.

#![cfg(test)]

use bbprof_counters::*;
use serde_json::{Value, json};

const LENGTH: usize = 20;

/// `count` kernels, each with lines of its own that were inlined at one more. Those in `ran` ran.
fn profile(count: usize, ran: &[u32]) -> Profile {
    let function = |k: usize| {
        let one =
            |at| json!({"op": 0, "text": format!("mov %r{}", k * LENGTH + at), "at": 2 * k + 1});
        let block = json!({"label": "start", "instructions": Vec::from_iter((0..LENGTH).map(one))});
        json!({"name": format!("k{k}"), "blocks": [block], "edges": [{"from": 0, "to": "return"}]})
    };
    let kernel = |k| json!({"name": format!("k{k}"), "function": k, "parameters": []});
    let location = |at: usize| {
        let call = (at % 2 == 1).then(|| at - 1);
        json!({"file": 0, "line": at + 1, "column": 0, "inlined_at": call})
    };
    let listing = json!({
        "ir": "ptx", "files": ["k.cu"], "operations": [{"opcode": "mov", "class": "move"}],
        "kernels": Vec::from_iter((0..count).map(kernel)),
        "functions": Vec::from_iter((0..count).map(function)),
        "locations": Vec::from_iter((0..2 * count).map(location)),
    });
    let listing: Listing = serde_json::from_value(listing).unwrap();
    let mut profile = Profile::default();
    for id in ran.iter().copied().map(FunctionId) {
        let mut kernel = KernelProfile::new(&listing.functions[id].name, ModuleId(0));
        kernel.launches = 1;
        kernel.functions.push(FunctionCounts::zero(id, &listing.functions[id]));
        profile.kernels.push(kernel);
    }
    profile.modules.push(Module::new(listing, Placement::Tuned));
    profile
}

fn stored(profile: &Profile) -> Value {
    let mut bytes = Vec::new();
    profile.write_json(&mut bytes).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

fn open(stored: &Value) -> Result<Profile, FileError> {
    Profile::from_json(stored.to_string().as_bytes())
}

#[test]
fn the_listing_comes_back_whole() {
    for ran in [&[][..], &[0], &[7, 99]] {
        let original = profile(100, ran);
        let file = stored(&original);
        assert!(file["modules"][0]["packed"].is_object());
        assert!(open(&file).unwrap() == original);
        assert!(serde_json::from_value::<Profile>(file).unwrap() == original);
    }
}

#[test]
fn what_ran_is_plain_and_every_id_leads_somewhere() {
    let file = stored(&profile(100, &[7]));
    let listing = &file["modules"][0]["listing"];
    let at = |table: &str, id: &Value| &listing[table][id.as_u64().unwrap() as usize];
    let function = at("functions", &file["kernels"][0]["functions"][0]["function"]);
    let instruction = &function["blocks"][0]["instructions"][1];
    assert_eq!(instruction["text"], format!("mov %r{}", 7 * LENGTH + 1));
    let location = at("locations", &instruction["at"]);
    assert_eq!([&location["line"], &at("locations", &location["inlined_at"])["line"]], [16, 15]);
    assert_eq!(listing["kernels"], json!([{"name": "k7", "function": 7, "parameters": []}]));
    assert_eq!(listing["functions"][8], json!({"name": "k8", "blocks": [], "edges": []}));
}

#[test]
fn a_listing_is_plain_unless_much_and_most_of_it_never_ran() {
    let is_packed = |count, ran: u32| {
        let original = profile(count, &Vec::from_iter(0..ran));
        stored(&original) != {
            let mut plain = Vec::new();
            original.write_unpacked_json(&mut plain).unwrap();
            serde_json::from_slice::<Value>(&plain).unwrap()
        }
    };
    assert_eq!([is_packed(1000 / LENGTH, 1), is_packed(1000 / LENGTH + 1, 1)], [false, true]);
    assert_eq!([is_packed(200, 101), is_packed(200, 100)], [false, true]);
}

#[test]
fn profiles_of_other_kernels_share_their_module() {
    let mut sum = open(&stored(&profile(100, &[1]))).unwrap();
    sum.merge(open(&stored(&profile(100, &[2]))).unwrap());
    assert!(open(&stored(&sum)).unwrap() == profile(100, &[1, 2]));
}

#[test]
fn damaged_code_is_refused() {
    let whole = stored(&profile(100, &[0]));
    let packed = &whole["modules"][0]["packed"];
    let (bytes, data) = (packed["bytes"].as_u64().unwrap(), packed["data"].as_str().unwrap());
    for (packed, word) in [
        (json!({"bytes": bytes, "data": data[..data.len() - 8]}), "does not unpack"),
        (
            json!({"bytes": bytes, "data": format!("{}AAAA{}", &data[..400], &data[404..])}),
            "unpack",
        ),
        (json!({"bytes": bytes, "data": "?"}), "does not unpack"),
        (json!({"bytes": bytes - 1, "data": data}), "does not unpack"),
        (json!({"bytes": limits::DOCUMENT_BYTES + 1, "data": data}), "past the limit"),
        (Value::Null, "has no blocks"),
    ] {
        let mut file = whole.clone();
        file["modules"][0]["packed"] = packed;
        let message = open(&file).unwrap_err().to_string();
        assert!(message.contains("damaged") && message.contains(word), "{message}");
    }
}

#[test]
fn what_a_newer_release_packed_is_noticed() {
    use base64::Engine;
    let with_kernel = |kernel: Value| {
        let mut file = stored(&profile(1, &[]));
        let listing = &file["modules"][0]["listing"];
        let (functions, locations) = (&listing["functions"], &listing["locations"]);
        let code = json!({"kernels": [kernel], "functions": functions, "locations": locations});
        let code = code.to_string();
        let stream = miniz_oxide::deflate::compress_to_vec_zlib(code.as_bytes(), 1);
        let data = base64::engine::general_purpose::STANDARD.encode(stream);
        file["modules"][0]["packed"] = json!({"bytes": code.len(), "data": data});
        open(&file)
    };
    let mut sum = profile(1, &[]);
    let shader = json!({"name": "k0", "function": 0, "parameters": [], "stage": "vertex"});
    sum.merge(with_kernel(shader).unwrap());
    assert_eq!(sum.unknown_fields(), ["modules[].listing.kernels[].stage"]);
    let other = json!({"name": "k0", "function": 0, "parameters": [{"kind": "tensor"}]});
    assert!(matches!(with_kernel(other), Err(FileError::UnknownValue { .. })));
}
