#include <lamina/tensor/schema/value.h>

#include "support/checks.h"

namespace lamina::test {
namespace {

using schema::Kind;
using schema::Type;
using schema::Value;

Type type(const char* text) { return Type::parse(text); }

TEST(SchemaType, UnionsIgnoreOrderAndNesting) {
  const Type expected = Type::union_of({Type::integer(), Type::string(), Type::none()});
  EXPECT_EQ(type("Union[None, str, int]"), expected);
  EXPECT_EQ(type("Union[Optional[int], Optional[str]]"), expected);
  EXPECT_EQ(type("Union[int, Union[str, Union[int, None]]]"), expected);
  EXPECT_EQ(type("Optional[Union[str, int]]"), expected);
  EXPECT_EQ(expected.contained().size(), 3);
  EXPECT_NE(type("Union[int, str]"), expected);
  EXPECT_EQ(type("Union[List[str], List[int]]"), type("Union[List[int], List[str]]"));
}

TEST(SchemaType, UnionsDropMembersThatAnotherCovers) {
  EXPECT_EQ(type("Union[(int, int), str, (int?, int)]"), type("Union[str, (int?, int)]"));
  EXPECT_EQ(type("Union[(int?, int), str, (int, int)]"), type("Union[str, (int?, int)]"));
  EXPECT_EQ(type("Union[int, Number, str]").str(), "Union(Number, str)");
  EXPECT_EQ(type("Union[List[int], List[int?]]").contained().size(), 2);
}

TEST(SchemaType, NumberAndOptionalAreUnions) {
  EXPECT_EQ(type("Union[complex, int, float]"), Type::number());
  EXPECT_EQ(type("Union[int, None]"), Type::optional(Type::integer()));
  EXPECT_EQ(type("Union[int, None, float, complex]"), Type::optional(Type::number()));
  EXPECT_EQ(type("int??"), type("int?"));
  EXPECT_EQ(type("Union[None, str]").kind(), Kind::kOptional);
}

TEST(SchemaType, UnionsNeedTwoMembers) {
  EXPECT_ERROR(Type::union_of({}), "a union needs members");
  EXPECT_ERROR(Type::union_of({Type::integer()}), "just int");
  EXPECT_ERROR(Type::union_of({Type::integer(), Type::integer()}), "just int");
  EXPECT_ERROR(type("Union[(int), (int?)]"), "just Tuple[Optional[int]]");
  EXPECT_EQ(Type::join({Type::integer(), Type::integer()}), Type::integer());
}

TEST(SchemaType, SubtypingFollowsMembers) {
  for (const auto& [narrow, wide] : {std::pair{"int", "Number"},
                                     {"None", "int?"},
                                     {"Number", "Union[int, float, complex, None]"},
                                     {"int?", "Union[int, str, None]"},
                                     {"(int, str)", "(Number, str?)"}}) {
    EXPECT_TRUE(type(narrow).is_subtype_of(type(wide))) << narrow;
    EXPECT_TRUE(type(wide).can_hold(type(narrow))) << narrow;
    EXPECT_FALSE(type(narrow).why_not_subtype_of(type(wide))) << narrow;
    EXPECT_FALSE(type(wide).is_subtype_of(type(narrow))) << narrow;
  }
  EXPECT_FALSE(type("Union[int, float]").can_hold(Type::number()));
  EXPECT_FALSE(Type::number().can_hold(Type::boolean()));
}

TEST(SchemaType, SubtypingSaysWhyItFails) {
  const auto why = [](const char* a, const char* b) { return type(a).why_not_subtype_of(type(b)).value(); };
  EXPECT_EQ(why("Union[int, str]", "Number"), "Union[int, str] is not a subtype of Number: it can be str");
  EXPECT_EQ(why("str", "int?"), "str is not a subtype of Optional[int]: no member can hold it");
  EXPECT_TRUE(why("int[]", "Number[]").ends_with("lists are invariant, so their element types must be equal"));
  EXPECT_TRUE(why("(int)", "(int, int)").ends_with("their lengths are 1 and 2"));
  EXPECT_NE(why("(int, str)", "(int, int)").find("at element 1, str is not a subtype of int"), std::string::npos);
}

TEST(SchemaType, SubtractionRemovesWhatTheTypesCanHold) {
  EXPECT_EQ(type("Union[int, str, None]").subtract({Type::string()}), type("int?"));
  EXPECT_EQ(type("Union[int, str, None]").subtract({Type::number(), Type::none()}), Type::string());
  EXPECT_EQ(Type::number().subtract({Type::complex()}), type("Union[int, float]"));
  EXPECT_EQ(type("int?").subtract({Type::tensor()}), type("int?"));
  EXPECT_EQ(type("int?").subtract({type("Number?")}), std::nullopt);
}

TEST(SchemaType, OnlyNoneOrOneTypeConvertsToOptional) {
  EXPECT_EQ(type("Union[Tensor, None]").to_optional(), Type::optional(Type::tensor()));
  EXPECT_EQ(type("Union[int, float, complex, None]").to_optional(), type("Number?"));
  EXPECT_EQ(type("Union[int, str]").to_optional(), std::nullopt);
  EXPECT_EQ(type("Union[int, str, None]").to_optional(), std::nullopt);
}

TEST(SchemaType, BothPrintedFormsReadBack) {
  for (const auto& [brief, python] :
       {std::pair{"Union(int, str)", "Union[int, str]"},
        {"Tensor?[]", "List[Optional[Tensor]]"},
        {"()", "Tuple[]"},
        {"(bool, Union(str, float[]))?", "Optional[Tuple[bool, Union[str, List[float]]]]"}}) {
    EXPECT_EQ(type(python).str(), brief);
    EXPECT_EQ(type(brief).annotation_str(), python);
  }
  EXPECT_ERROR(type("List[int"), "expected ] at position 8");
  EXPECT_ERROR(type("integer"), "expected the end");
  EXPECT_ERROR(type("Dict"), "expected a type");
  EXPECT_ERROR(Type::parse(std::string(100000, '(')), "nested at most");
}

TEST(SchemaValue, KnowsItsTypeAndWhatItFits) {
  const Value mixed = {1, 2.5, std::nullopt};
  EXPECT_EQ(mixed.type(), type("List[Union[int, float, None]]"));
  EXPECT_EQ(to_string(mixed), "[1, 2.5, None]");
  EXPECT_TRUE(mixed.fits(type("float?[]")));
  EXPECT_FALSE(mixed.fits(type("int?[]")));
  EXPECT_FALSE(Value(true).fits(Type::integer()));
  EXPECT_TRUE(Value::list({}).fits(type("str[]")));
  EXPECT_TRUE(Value::complex(1, 2).fits(Type::number()));
  EXPECT_EQ(Value::tuple({"a", zeros({2})}).type(), type("(str, Tensor)"));
  EXPECT_ERROR(Value(2.5).as_int(), "read as int, but holds float");
}

}  // namespace
}  // namespace lamina::test
