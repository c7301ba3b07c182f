#include "host/base/process.hpp"
#include "support/hub_model_test.hpp"

namespace toolkit::test {
namespace {

/// The commands see none of this process's variables, so none of its HF_* ones.
class Hub : public CommandTest {
 protected:
  void SetUp() override {
    const std::string text =
        to_text({{"conv1.weight",
                  {{"dtype", "U8"}, {"shape", {64, 3, 7, 7}}, {"data_offsets", {0, 9408}}}}});
    const uint64_t length = text.size();
    weights = std::string(reinterpret_cast<const char*>(&length), 8) + text + std::string(9408, 1);
    Process sum({.arguments = {"sha256sum", scratch.write("weights", weights)}, .capture = true});
    ASSERT_EQ(sum.wait(), 0);
    sha256 = sum.output().substr(0, 64);
  }

  std::string headers() const {
    return fmt::format("X-Repo-Commit: {}\r\nX-Linked-Etag: \"{}\"\r\n", commit, sha256);
  }
  std::string whole() const { return HttpServer::response(200, headers(), weights); }
  std::string cut_short() const {
    return whole().substr(0, whole().size() - weights.size() + 5000);
  }
  std::string rest(const HttpRequest& request) const {
    if (request.header("range") != "bytes=5000-") return whole();
    return HttpServer::response(206,
                                fmt::format("{}Content-Range: bytes 5000-{}/{}\r\n", headers(),
                                            weights.size() - 1, weights.size()),
                                weights.substr(5000));
  }

  /// Offline if there is no endpoint.
  Outcome train(const std::string& endpoint, const std::string& id = "a/b",
                const Strings& more = {}) const {
    fs::remove_all(scratch / "run");
    const Strings online{"HF_ENDPOINT=" + endpoint, "HF_HUB_OFFLINE=0"};
    return run("train",
               small_ssd() + split("--no-eval --max-steps 0 --out run --backbone hf:" + id, ' '),
               more + (endpoint.empty() ? Strings() : online) +
                   Strings{"HF_HOME=" + scratch / "hf", "XDG_CACHE_HOME=" + scratch / "cache"});
  }

  Json recorded() const {
    const std::string progress = header("run/last.safetensors")["__metadata__"]["toolkit.progress"];
    return Json::parse(progress)["backbone"];
  }

  const std::string commit = "0123456789abcdef0123456789abcdef01234567";
  const std::string snapshot = "hf/hub/models--a--b/snapshots/" + commit + "/model.safetensors";
  std::string weights;
  std::string sha256;
};

TEST_F(Hub, AFileThatLacksTheHubsHashIsRefusedAndNotKept) {
  weights.back() = 2;
  const HttpServer hub([&](const HttpRequest& request) {
    return request.path == "/blob" ? HttpServer::response(200, "", weights)
                                   : HttpServer::response(302, headers() + "Location: /blob\r\n");
  });
  const Outcome refused = train(hub.url());
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("the hub gives the hash " + sha256));
  EXPECT_THAT(listing("hf/hub/models--a--b/blobs"), IsEmpty());
}

TEST_F(Hub, ARevisionIsFetchedRecordedWithTheRunAndCachedUnderHfHome) {
  const HttpServer hub([&](const HttpRequest&) { return whole(); });
  ASSERT_EQ(train(hub.url(), "a/b@refs/pr/1").status, 0);
  EXPECT_EQ(hub.requests().at(0).path, "/a/b/resolve/refs%2Fpr%2F1/model.safetensors");
  EXPECT_TRUE(read(snapshot) == weights);
  EXPECT_EQ(read("hf/hub/models--a--b/refs/refs/pr/1"), commit);
  EXPECT_THAT(read("run/train.log"), AllOf(HasSubstr(commit), HasSubstr(sha256)));
  succeed("train", split("--resume run --max-steps 1", ' '));
  EXPECT_EQ(recorded(),
            (Json{{"source", "hf:a/b@refs/pr/1"}, {"revision", commit}, {"sha256", sha256}}));

  ASSERT_EQ(train("", "a/b@" + commit).status, 0);
  EXPECT_EQ(recorded()["revision"], commit);
  EXPECT_THAT(train("").err, HasSubstr("HF_HUB_OFFLINE is set"));
  EXPECT_THAT(train("", "a/b@../x").err, HasSubstr("owner/name@revision"));
}

TEST_F(Hub, ABusyServerAndABrokenConnectionAreTriedAgainFromWhereItBroke) {
  int count = 0;
  const HttpServer hub([&](const HttpRequest& request) {
    return ++count == 1 ? HttpServer::response(503, "") : count == 2 ? cut_short() : rest(request);
  });
  ASSERT_EQ(train(hub.url()).status, 0);
  ASSERT_EQ(hub.requests().size(), 3 + 1);  // The last is for the model card.
  EXPECT_EQ(hub.requests()[2].header("range"), "bytes=5000-");
  EXPECT_TRUE(read(snapshot) == weights);
}

TEST_F(Hub, ALaterCommandResumesADownloadOnlyIfTheFileIsTheSame) {
  for (const bool same : {true, false}) {
    fs::remove_all(scratch / "hf");
    const std::string other = HttpServer::response(200, "ETag: \"x\"\r\n", std::string(9000, 'x'));
    int count = 0;
    const HttpServer hub([&](const HttpRequest& request) {
      if (++count == 1) return same ? cut_short() : other.substr(0, other.size() - 4000);
      return count == 2 ? HttpServer::response(404, "") : rest(request);
    });
    ASSERT_EQ(train(hub.url()).status, 2);
    ASSERT_EQ(train(hub.url()).status, 0);
    EXPECT_EQ(hub.requests().rbegin()[1].header("range"), same ? "bytes=5000-" : "");
    EXPECT_TRUE(read(snapshot) == weights);
  }
}

TEST_F(Hub, TheTokenGoesToTheEndpointAlone) {
  const HttpServer store(
      [&](const HttpRequest&) { return HttpServer::response(200, "", weights); });
  const HttpServer hub([&](const HttpRequest& request) {
    return request.path == "/renamed"
               ? HttpServer::response(302, headers() + "Location: " + store.url() + "/blob\r\n")
               : HttpServer::response(307, "Location: /renamed\r\n");
  });
  const Outcome outcome = train(hub.url(), "a/b", {"HF_TOKEN=hf_ofTheTest"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  ASSERT_EQ(hub.requests().size(), 2 + 2);
  for (const HttpRequest& request : hub.requests())
    EXPECT_EQ(request.header("authorization"), "Bearer hf_ofTheTest");
  EXPECT_THAT(store.requests().at(0).head + outcome.err + read("run/train.log"),
              Not(HasSubstr("ofTheTest")));
  EXPECT_EQ(recorded()["revision"], commit);
}

TEST_F(Hub, TheEndpointsPasswordIsSentAndShownNowhere) {
  const HttpServer hub([&](const HttpRequest& request) {
    return request.path.starts_with("/a/b/") ? whole() : HttpServer::response(404, "");
  });
  const Outcome failed = train(hub.url("me:secret@"), "a/absent");
  EXPECT_THAT(failed.err, HasSubstr(hub.url() + "/a/absent/"));
  const Outcome odd = train(hub.url("me:1/secret@x@"), "a/absent");
  const Outcome fetched = train(hub.url("me:secret@"));
  ASSERT_EQ(fetched.status, 0) << fetched.err;
  EXPECT_EQ(hub.requests().back().header("authorization"), "Basic bWU6c2VjcmV0");
  EXPECT_THAT(failed.err + odd.err + fetched.err + read("run/train.log"), Not(HasSubstr("secret")));
}

TEST_F(Hub, TheToolkitsOwnCacheIsFoundOfflineAndADamagedFileIsNot) {
  scratch.write("cache/toolkit/hub/a/b/model.safetensors", weights);
  ASSERT_EQ(train("").status, 0);
  EXPECT_EQ(recorded()["sha256"], sha256);

  const HttpServer hub([&](const HttpRequest&) { return whole(); });
  ASSERT_EQ(train(hub.url(), "a/b@v1").status, 0);
  scratch.write("hf/hub/models--a--b/blobs/" + sha256, weights.substr(0, weights.size() - 1) + "x");
  ASSERT_EQ(train(hub.url(), "a/b@v1").status, 0);
  EXPECT_TRUE(read(snapshot) == weights);
}

class HubLicences : public Hub {
 protected:
  /// The lines about terms, from a hub that answers so when it is asked for a model card.
  Strings warnings(const std::string& id, const std::string& answer) const {
    const HttpServer hub([&](const HttpRequest& request) {
      return request.path.ends_with("/README.md") ? answer : whole();
    });
    const Outcome outcome = train(hub.url(), id);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    Strings lines = split(outcome.err, '\n');
    std::erase_if(lines, [](const std::string& line) {
      return line.find("the weights of") == std::string::npos;
    });
    return lines;
  }
  static std::string card(const std::string& fields) {
    return HttpServer::response(200, "", "---\r\n" + fields + "\r\n---\r\nlicense: mit\r\n");
  }
};

TEST_F(HubLicences, WeightsThatAreNotPermissiveSaySoOnceInOneLine) {
  EXPECT_THAT(warnings("a/free", card("license: apache-2.0")), IsEmpty());
  EXPECT_THAT(
      warnings("a/b", card("license: cc-by-nc-4.0")),
      ElementsAre(AllOf(HasSubstr("warning: "), HasSubstr("hf:a/b"), HasSubstr("'cc-by-nc-4.0'"))));
  EXPECT_THAT(warnings("a/b", card("license: cc-by-nc-4.0")), IsEmpty());
  EXPECT_THAT(warnings("a/two", card("license: [mit, agpl-3.0]")),
              ElementsAre(HasSubstr("as 'agpl-3.0'")));
  EXPECT_THAT(warnings("a/own", card("license: other\nlicense_name: \"own\\e\\nterms\"")),
              ElementsAre(HasSubstr("'own??terms'")));
}

TEST_F(HubLicences, ACardThatSaysNothingOrCannotBeReadStopsNothing) {
  EXPECT_THAT(warnings("a/bare", card("tags: [vision]")),
              ElementsAre(HasSubstr("state no licence")));
  EXPECT_THAT(warnings("a/odd", card("license: [mit")), ElementsAre(HasSubstr("state no licence")));
  EXPECT_THAT(warnings("a/none", HttpServer::response(404, "")), ElementsAre(HasSubstr("unknown")));
  EXPECT_THAT(listing("hf/hub/models--a--none/blobs"), ElementsAre(sha256));
}

TEST_F(HubLicences, PluginsTellWhatACardHides) {
  const std::string apache = card("license: apache-2.0");
  EXPECT_THAT(warnings("usyd-community/vitpose-plus-base@v1", apache),
              ElementsAre(AllOf(HasSubstr("CC BY-NC"), HasSubstr("MPII"))));
  EXPECT_THAT(warnings("usyd-community/vitpose-plus-small", apache),
              ElementsAre(AllOf(Not(HasSubstr("CC BY-NC")), HasSubstr("MPII"))));
  EXPECT_THAT(warnings("ustc-community/dfine-small-obj2coco", HttpServer::response(403, "")),
              ElementsAre(HasSubstr("Objects365")));
  EXPECT_THAT(warnings("ustc-community/dfine-small-coco", apache), IsEmpty());
  EXPECT_THAT(warnings("Roboflow/rf-detr-xlarge", apache),
              ElementsAre(HasSubstr("Platform Model License")));
  EXPECT_THAT(warnings("Roboflow/rf-detr-seg-xlarge", apache), IsEmpty());
}

class HubFolders : public HubModelTest {
 protected:
  void SetUp() override {
    write_hub_model();
    scratch.write_image("x.png");
  }

  Outcome predict(const Strings& variables, const std::string& source = "hf:a/b") const {
    fs::remove_all(scratch / "found");
    return run("predict", words("x.png --out found --score-threshold 0 --checkpoint " + source),
               variables + Strings{"HF_HOME=" + scratch / "hf"});
  }
  std::string boxes(const Strings& variables, const std::string& source = "hf:a/b") const {
    const Outcome outcome = predict(variables, source);
    if (outcome.status != 0) throw Failure("{}", outcome.err);
    return read("found/predictions.json");
  }
  static Strings files_asked_of(const HttpServer& hub) {
    Strings names;
    for (const HttpRequest& request : hub.requests())
      names.push_back(fs::path(request.path).filename());
    return names;
  }

  const std::string cache = "hf/hub/models--a--b/";
  const std::string snapshot = cache + "snapshots/" + kHubCommit;
};

TEST_F(HubFolders, AreCachedAsHuggingFaceHubDoesAndThenNeedNoServer) {
  const HttpServer hub([&](const HttpRequest& request) { return hub_answer(request); });
  const std::string local = boxes({}, "model");
  ASSERT_FALSE(Json::parse(local).empty());
  EXPECT_EQ(boxes(online(hub) + Strings{"HF_TOKEN=hf_ofTheTest"}), local);
  EXPECT_THAT(files_asked_of(hub), ElementsAre("config.json", "preprocessor_config.json",
                                               "model.safetensors", "README.md"));
  for (const HttpRequest& request : hub.requests()) {
    EXPECT_THAT(request.path, ::testing::StartsWith("/a/b/resolve/main/"));
    EXPECT_EQ(request.header("authorization"), "Bearer hf_ofTheTest");
  }

  EXPECT_EQ(read(cache + "refs/main"), kHubCommit);
  for (const std::string& name : listing("model")) {
    EXPECT_EQ(fs::read_symlink(scratch / (snapshot + "/" + name)), "../../blobs/" + tag_of(name));
    EXPECT_TRUE(read(snapshot + "/" + name) == read("model/" + name)) << name;
  }
  EXPECT_EQ(listing(cache + "blobs").size(), 3);

  EXPECT_EQ(boxes(online(hub)), local);
  EXPECT_EQ(boxes({}, fmt::format("hf:a/b@{}", kHubCommit)), local);
  const Outcome offline = predict({"HF_ENDPOINT=" + hub.url()}, "hf:a/c");
  EXPECT_EQ(offline.status, 2);
  EXPECT_THAT(offline.err, AllOf(HasSubstr("cannot get hf:a/c"), HasSubstr("HF_HUB_OFFLINE")));
  EXPECT_EQ(hub.requests().size(), 4);
}

TEST_F(HubFolders, AnOptionalFileThatTheModelLacksIsAskedForOnce) {
  fs::remove(scratch / "model/preprocessor_config.json");
  const HttpServer hub([&](const HttpRequest& request) { return hub_answer(request); });
  const std::string fetched = boxes(online(hub));
  EXPECT_TRUE(exists(cache + ".no_exist/" + kHubCommit + "/preprocessor_config.json"));
  EXPECT_EQ(boxes({"HF_ENDPOINT=" + hub.url()}), fetched);
  EXPECT_EQ(hub.requests().size(), 4);
}

TEST_F(HubFolders, AMissingFileIsNamed) {
  const HttpServer hub([&](const HttpRequest& request) { return hub_answer(request); });
  fs::remove(scratch / "model/model.safetensors");
  const Outcome bare = predict(online(hub));
  EXPECT_EQ(bare.status, 2);
  EXPECT_THAT(bare.err,
              HasSubstr("cannot get hf:a/b: it has no model.safetensors or pytorch_model.bin"));
  fs::remove(scratch / "model/config.json");
  const Outcome absent = predict(online(hub), "hf:a/absent");
  EXPECT_EQ(absent.status, 2);
  EXPECT_THAT(absent.err, HasSubstr(hub.url() + "/a/absent/resolve/main/config.json"));
  EXPECT_THAT(predict({}, "model").err, HasSubstr("config.json"));
}

TEST_F(HubFolders, WeightsThatArriveLaterAreFound) {
  const HttpServer hub([&](const HttpRequest& request) { return hub_answer(request); });
  fs::rename(scratch / "model/model.safetensors", scratch / "later");
  ASSERT_EQ(predict(online(hub)).status, 2);
  fs::rename(scratch / "later", scratch / "model/model.safetensors");
  EXPECT_EQ(predict(online(hub)).status, 0);
}

TEST_F(HubFolders, AnInterruptedDownloadIsResumedByTheNextCommand) {
  const std::string weights = read("model/model.safetensors");
  int count = 0;
  const HttpServer hub([&](const HttpRequest& request) {
    std::string whole = hub_answer(request);
    if (!request.path.ends_with(".safetensors")) return whole;
    if (++count == 1) return whole.substr(0, whole.size() - weights.size() + 5000);
    if (count == 2) return HttpServer::response(403, "");
    return HttpServer::response(
        206,
        hub_headers("model.safetensors") +
            fmt::format("Content-Range: bytes 5000-{}/{}\r\n", weights.size() - 1, weights.size()),
        weights.substr(5000));
  });
  ASSERT_EQ(predict(online(hub)).status, 2);
  ASSERT_EQ(predict(online(hub)).status, 0);
  EXPECT_EQ(hub.requests().at(4).header("range"), "bytes=5000-");
  EXPECT_EQ(hub.requests().size(), 2 + 3 + 1);
  EXPECT_TRUE(read(snapshot + "/model.safetensors") == weights);
}

TEST_F(HubFolders, AllFilesAreOfOneCommitThoughTheBranchMovesMeanwhile) {
  const std::string later(40, 'b');
  int count = 0;
  const HttpServer hub([&](const HttpRequest& request) {
    return hub_answer(request, ++count <= 2 ? kHubCommit : later);
  });
  ASSERT_EQ(predict(online(hub)).status, 0);
  EXPECT_EQ(read(cache + "refs/main"), later);
  EXPECT_EQ(listing(cache + "snapshots/" + later), listing("model"));
}

TEST_F(HubFolders, FilesWithAndWithoutACommitInOneCacheStillMakeAFolder) {
  const HttpServer hub([&](const HttpRequest& request) { return hub_answer(request); });
  const HttpServer mirror([&](const HttpRequest& request) {
    const std::string file = "model/" + fs::path(request.path).filename().string();
    return exists(file) ? HttpServer::response(200, "", read(file)) : HttpServer::response(404, "");
  });
  const std::string expected = boxes(online(hub));
  // As when another program has fetched only the model's settings.
  fs::remove(scratch / (snapshot + "/model.safetensors"));
  EXPECT_EQ(boxes(online(mirror)), expected);
  EXPECT_EQ(boxes({}), expected);
  fs::remove(scratch / (cache + "unversioned/main/config.json"));
  EXPECT_EQ(boxes(online(hub)), expected);
}

TEST_F(HubFolders, APageInThePlaceOfAFileIsNotCached) {
  for (const std::string name : {"config.json", "model.safetensors"}) {
    fs::remove_all(scratch / "hf");
    const HttpServer portal([&](const HttpRequest& request) {
      return request.path.ends_with("/" + name) ? HttpServer::response(200, "", "<p>Log in</p>")
                                                : hub_answer(request);
    });
    EXPECT_EQ(predict(online(portal)).status, 2) << name;
    const HttpServer hub([&](const HttpRequest& request) { return hub_answer(request); });
    const Outcome outcome = predict(online(hub));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_FALSE(exists(cache + "unversioned")) << name;
  }
}

}  // namespace
}  // namespace toolkit::test
