// The C side of one run.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

namespace Berth;

enum Answer { Found, Declined, Failed }

// A file that berth's loaders have found: one of the two is set.
sealed class FoundFile
{
    public string? Path;
    public byte[]? Bytes;
}

// struct bridge in dotnet.h. The strings last for the run, the launch until the unload.
[StructLayout(LayoutKind.Sequential)]
readonly unsafe struct Bridge
{
    readonly nint launch, path;
    readonly nint* arguments, properties;
    readonly int collectible, final;
    readonly delegate* unmanaged<nint, byte*, delegate* unmanaged<nint, byte*, nuint, nint, void>,
        nint, Answer> findFile;
    readonly delegate* unmanaged<nint, byte*, nint*, Answer> loadLibrary, openLibrary;
    readonly delegate* unmanaged<nint, nint> error;
    readonly delegate* unmanaged<nint, byte*, void> fail;
    readonly delegate* unmanaged<byte*, void> print;
    readonly delegate* unmanaged<int> threadsAreStarting;
    readonly delegate* unmanaged<byte*, ulong> stamp;

    public string Path => Marshal.PtrToStringUTF8(path)!;
    public string[] Arguments => Strings(arguments);
    public string[] Properties => Strings(properties);
    public bool IsCollectible => collectible != 0;
    public bool IsFinal => final != 0;
    // Why this thread's last search has found nothing.
    public string Error => Marshal.PtrToStringUTF8(error(launch))!;
    public bool ThreadsAreStarting => threadsAreStarting() != 0;

    static string[] Strings(nint* list)
    {
        var strings = new List<string>();
        for (; *list != 0; list++)
            strings.Add(Marshal.PtrToStringUTF8(*list)!);
        return strings.ToArray();
    }

    static byte[] ForC(string text) => System.Text.Encoding.UTF8.GetBytes(text + '\0');

    [UnmanagedCallersOnly]
    static void Keep(nint path, byte* bytes, nuint size, nint user)
    {
        var file = (FoundFile)GCHandle.FromIntPtr(user).Target!;
        file.Path = Marshal.PtrToStringUTF8(path);
        // No assembly is larger, and an exception must not cross berth's frames.
        int length = size > (nuint)Array.MaxLength ? 0 : (int)size;
        file.Bytes = path == 0 ? new Span<byte>(bytes, length).ToArray() : null;
    }

    public FoundFile? FindFile(string name)
    {
        var file = new FoundFile();
        GCHandle handle = GCHandle.Alloc(file);
        Answer answer;
        fixed (byte* text = ForC(name))
            answer = findFile(launch, text, &Keep, GCHandle.ToIntPtr(handle));
        handle.Free();
        return answer == Answer.Found ? file : null;
    }

    // An owned handle is one that the program may free.
    public Answer LoadLibrary(string name, bool owned, out nint handle)
    {
        handle = 0;
        fixed (byte* text = ForC(name))
        fixed (nint* result = &handle)
            return (owned ? openLibrary : loadLibrary)(launch, text, result);
    }

    // A number that changes with the file.
    public ulong Stamp(string file)
    {
        fixed (byte* text = ForC(file))
            return stamp(text);
    }

    public void Fail(string reason)
    {
        fixed (byte* text = ForC(reason))
            fail(launch, text);
    }

    // The cause of a static constructor's failure is an inner exception.
    public void Fail(Exception failure) => Fail(failure is TypeInitializationException
        ? $"{failure.Message} {failure.GetBaseException().Message}".TrimEnd()
        : failure.Message.TrimEnd());

    public void PrintError(string line)
    {
        fixed (byte* text = ForC(line))
            print(text);
    }
}
