// The frameworks remember the types that they have met, and so would hold a program for ever.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Metadata;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

namespace Berth;

sealed class Caches(GuestContext context, Assembly framework)
{
    const BindingFlags Visible = BindingFlags.Public | BindingFlags.NonPublic;
    const BindingFlags Static = BindingFlags.Static | Visible;
    const BindingFlags Instance = BindingFlags.Instance | BindingFlags.DeclaredOnly | Visible;

    const string Contracts =
        "System.Runtime.Serialization.DataContracts.DataContract+DataContractCriticalHelper";
    const string JsonContracts =
        "System.Runtime.Serialization.Json.JsonDataContract+JsonDataContractCriticalHelper";

    // Classes whose statics lead to tables that a hot reload leaves. The tables themselves are
    // searched for, since their names and kinds change with each version of .NET.
    static readonly string[] keepers =
    [
        "System.ComponentModel.TypeDescriptor",
        "System.ComponentModel.DataAnnotations.ValidationAttributeStore",
        "System.Data.Common.DataStorage",
        "System.Reflection.DispatchProxyGenerator",
        "System.Xml.Serialization.DynamicAssemblies",
        Contracts,
    ];

    // Caches in arrays. These are named, since few arrays may have an empty slot.
    static readonly (string Class, string Field)[] arrays =
    [
        (Contracts, "s_dataContractCache"),
        (JsonContracts, "s_dataContractCache"),
        ("System.Dynamic.Utils.DelegateHelpers", "s_thunks"),
        ("System.Linq.Expressions.Interpreter.CallInstruction", "s_cache"),
    ];

    readonly HashSet<object> seen = new(ReferenceEqualityComparer.Instance);

    public static void Forget(GuestContext context)
    {
        foreach (Assembly framework in AssemblyLoadContext.Default.Assemblies)
            try
            {
                if (framework != typeof(object).Assembly)
                    new Caches(context, framework).Forget();
            }
            catch (Exception)
            {
                // Another run has changed a table meanwhile, or a handler of the program's has
                // thrown. The context then stays held, and berth tries again.
            }
    }

    void Forget()
    {
        foreach (var handler in framework.GetCustomAttributes<MetadataUpdateHandlerAttribute>())
            handler.HandlerType.GetMethod("ClearCache", Static)?.Invoke(null, [null]);
        foreach (string name in keepers)
            if (framework.GetType(name) is Type keeper)
                SearchStatics(keeper);
        foreach ((string name, string field) in arrays)
            if (framework.GetType(name)?.GetField(field, Static)?.GetValue(null) is object cache)
                EmptySlots(cache as Array ?? Parts(cache).Find(part => part is Array) as Array);
    }

    // Another run may be using the tables. TypeDescriptor has one lock for all of its own.
    void SearchStatics(Type keeper)
    {
        lock (keeper.GetField("s_commonSyncObject", Static)?.GetValue(null) ?? this)
            foreach (FieldInfo field in keeper.GetFields(Static))
                Search(field.GetValue(null));
    }

    void Search(object? value)
    {
        if (value == null || !seen.Add(value))
            return;
        Type type = value.GetType();
        if (value is IDictionary table)
            Prune(table);
        else if (IsWeakTableOfContexts(type))
            type.GetMethod("Remove", [typeof(AssemblyLoadContext)])!.Invoke(value, [context]);
        else
            Parts(value).ForEach(Search);
    }

    // Weak in vain: the runtime holds a context for as long as a value holds one of its types.
    static bool IsWeakTableOfContexts(Type type) =>
        type.Name == typeof(ConditionalWeakTable<,>).Name
        && type.GenericTypeArguments[0] == typeof(AssemblyLoadContext);

    void Prune(IDictionary table)
    {
        var entries = new List<DictionaryEntry>();
        lock (table)
        {
            foreach (DictionaryEntry entry in table)
                entries.Add(entry);
            foreach (DictionaryEntry entry in entries)
                if (entry.Key is Type type && context.Owns(type))
                    table.Remove(type);
        }
        entries.ForEach(entry => Search(entry.Value));
    }

    void EmptySlots(Array? slots)
    {
        for (int i = 0; i < slots?.Length; i++)
            if (Mentions(slots.GetValue(i), new(ReferenceEqualityComparer.Instance)))
                Array.Clear(slots, i, 1);
    }

    bool Mentions(object? value, HashSet<object> visited) => value switch
    {
        null => false,
        Type type => context.Owns(type),
        MemberInfo member => member.IsCollectible,
        _ => visited.Add(value) && Parts(value).Exists(part => Mentions(part, visited)),
    };

    // The fields of the framework's own objects, and of tuples. Nothing else is looked into.
    List<object?> Parts(object value)
    {
        var parts = new List<object?>();
        for (Type? type = value.GetType(); type != null; type = type.BaseType)
            if (!type.IsArray && (type.Assembly == framework || value is ITuple))
                foreach (FieldInfo field in type.GetFields(Instance))
                    parts.Add(field.GetValue(value));
        return parts;
    }
}
